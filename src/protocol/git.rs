//! What a coordinator has git do on a machine, which may be its own. `workspace/travel` explains the
//! words. A `parcel` is the number of a file that the call reads or writes there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        self, Changes, Origin, Refs, Remarks, Text, WorktreeSettings, WorktreeStart, tools::Merged,
    },
    workspace::{
        self, Generation, Site, Swept,
        travel::{exchange::Lacks, member::Stay},
    },
};

/// Declares each call with its fields, its method and its result.
macro_rules! calls {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } = $method:literal -> $reply:ty;)+) => {
        $(
            $(#[$doc])*
            #[derive(Debug, Serialize, Deserialize)]
            pub(crate) struct $name {
                $(pub $field: $type,)*
            }
        )+
        methods! { $($name = $method -> $reply,)+ }
    };
}

calls! {
    /// The repository that a directory is in, or why no worktree can be made from it.
    Locate { dir: PathBuf, start: WorktreeStart } = "git/locate" -> Result<Origin, String>;
    /// None if the worktree is not ready to work in. It waits for whatever is changing it.
    Check { site: Site } = "git/check" -> Option<Generation>;
    /// Makes or restores the worktree, unless it is ready. If the call is dropped, its setup is killed.
    Prepare { site: Site, settings: WorktreeSettings } = "git/prepare" -> Generation;
    /// What the worktree has that has not reached the lead's directory. With `saves`, its files are
    /// saved too, for `Prepare` to restore.
    Unmerged { site: Site, saves: bool } = "git/unmerged" -> Changes;
    Diff { site: Site } = "git/diff" -> domain::Diff;
    Merge { site: Site } = "git/merge" -> Merged;
    /// Removes a member's worktree and branch, as far as they hold no work.
    Sweep { member: String, site: Site, how: workspace::Sweep } = "git/sweep" -> Swept;

    Begin { site: Site, start: WorktreeStart, parcel: u64 } = "git/begin" -> (String, bool);
    PackCopies { site: Site, patterns: Vec<String>, parcel: u64 } = "git/pack-copies" -> String;
    TakeCopies { site: Site, parcel: u64, excluded: String } = "git/take-copies" -> ();

    LeadsBranch { site: Site } = "git/leads-branch" -> Option<(String, String)>;
    SetLeadsBranch { site: Site, project: String, branch: String, commit: String }
        = "git/set-leads-branch" -> ();

    LacksHistory { project: String, since: String } = "git/lacks-history" -> Option<Vec<String>>;
    PackHistory { git_dir: PathBuf, since: String, known: Vec<String>, parcel: u64 }
        = "git/pack-history" -> (bool, String);
    AddHistory { project: String, since: String, parcel: Option<u64>, shallow: String }
        = "git/add-history" -> ();

    Pack { site: Site, since: String, stored: Refs, parcel: u64 } = "git/pack" -> (Refs, bool);
    Receive { site: Site, refs: Refs, has_lent: bool, bundle: Option<u64>, lent: Option<u64> }
        = "git/receive" -> Lacks;

    ListStays {} = "git/stays" -> Vec<Stay>;
    IsHere { stay: Stay } = "git/is-here" -> bool;
    Arrive { stay: Stay, project: String } = "git/arrive" -> ();
    Save { site: Site } = "git/save" -> (Remarks, Changes);
    KeepStart { site: Site, commit: String } = "git/keep-start" -> ();
    BeforeSweep { site: Site, how: workspace::Sweep } = "git/before-sweep" -> Result<usize, String>;
    GiveUp { stay: Stay } = "git/give-up" -> ();
    Remove { site: Site } = "git/remove" -> ();

    TakePart { parcel: u64, part: u64 } = "git/take-part" -> Option<Text>;
    AddPart { parcel: u64, base64: Text } = "git/add-part" -> ();
}
