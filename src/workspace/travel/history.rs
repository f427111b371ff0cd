//! The history of the user's repository. A machine gets each commit of it once, and keeps it in one
//! bare repository, from which all its worktrees of that project borrow.

use std::{fs, io, path::Path};

use super::{check_commit_id, parcel};
use crate::{
    domain::Result,
    workspace::{files::Context, git::Git},
};

/// The commits at which a shallow clone's history is cut off. git keeps them in this file.
const SHALLOW: &str = "shallow";
const TIPS: &str = "refs/teamwake/history";

/// None if the machine has the history up to `since`. Otherwise some commits up to which it has.
pub(crate) fn lacks(cache: &Path, since: &str) -> Result<Option<Vec<String>>> {
    check_commit_id(since)?;
    init(cache, since)?;
    let latest =
        ["for-each-ref", "--count=32", "--sort=-committerdate", "--format=%(objectname)", TIPS];
    let tips = Git::at(cache).line(latest)?;
    let tips: Vec<_> = tips.lines().map(str::to_owned).collect();
    Ok((!tips.iter().any(|tip| tip == since)).then_some(tips))
}

/// Makes a bare repository for commits like this one, unless there is one.
pub(super) fn init(dir: &Path, commit: &str) -> Result<()> {
    fs::create_dir_all(dir).doing("make", dir)?;
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    Git::at(dir).run(["init", "--quiet", "--bare", "--template=", format]).map(drop)
}

/// Bundles the history up to `since`, less what `known` has. Returns whether there is any, and where
/// it is cut off.
pub(crate) fn pack(
    git_dir: &Path,
    since: &str,
    known: &[String],
    parcel: &Path,
) -> Result<(bool, String)> {
    let git = Git::at(git_dir);
    let mut shared = Vec::new();
    for commit in known.iter().map(String::as_str).chain([since]) {
        check_commit_id(commit)?;
    }
    for commit in known {
        shared.extend(git.commit(commit)?);
    }
    // A bundle can only be made of refs.
    let name = format!("{TIPS}/{}", parcel.file_name().unwrap_or_default().display());
    git.set_ref(&name, since)?;
    let has_bundle = bundle(&git, std::slice::from_ref(&name), &shared, parcel);
    git.delete_ref(&name)?;
    Ok((has_bundle?, read_shallow(git_dir)?))
}

pub(crate) fn add(cache: &Path, since: &str, bundle: Option<&Path>, shallow: &str) -> Result<()> {
    check_commit_id(since)?;
    let git = Git::at(cache);
    write_shallow(cache, &(read_shallow(cache)? + shallow))?;
    if let Some(bundle) = bundle {
        unbundle(&git, bundle)?;
    }
    git.set_ref(&format!("{TIPS}/{since}"), since)
}

/// Lets a repository read the history where it is.
pub(super) fn borrow(repository: &Path, cache: &Path) -> Result<()> {
    let list = repository.join("objects/info/alternates");
    let objects = cache.join("objects");
    fs::write(&list, objects.as_os_str().as_encoded_bytes()).doing("write", &list)?;
    write_shallow(repository, &read_shallow(cache)?)
}

/// Returns false, and writes nothing, if the refs have no commit that `known` lacks.
pub(super) fn bundle(git: &Git, refs: &[String], known: &[String], parcel: &Path) -> Result<bool> {
    let known = known.iter().map(|commit| format!("^{commit}"));
    let range: String = refs.iter().cloned().chain(known).map(|line| line + "\n").collect();
    if refs.is_empty() || git.feed(["rev-list", "-1", "--stdin"], range.as_bytes())?.is_empty() {
        return Ok(false);
    }
    let create = ["bundle", "create", "--quiet"].map(Path::new).into_iter();
    git.feed(create.chain([parcel, Path::new("--stdin")]), range.as_bytes())?;
    Ok(true)
}

pub(super) fn unbundle(git: &Git, bundle: &Path) -> Result<()> {
    git.run([Path::new("bundle"), Path::new("unbundle"), bundle])?;
    parcel::remove(bundle)
}

fn read_shallow(git_dir: &Path) -> Result<String> {
    let file = git_dir.join(SHALLOW);
    match fs::read_to_string(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        commits => commits.doing("read", &file),
    }
}

fn write_shallow(git_dir: &Path, commits: &str) -> Result<()> {
    let commits: std::collections::BTreeSet<_> = commits.lines().collect();
    if commits.is_empty() {
        return Ok(());
    }
    let lines: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
    let file = git_dir.join(SHALLOW);
    fs::write(&file, lines).doing("write", &file)
}
