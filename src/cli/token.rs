//! Tokens that are kept in files. No error here quotes one.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use teamwake::server::HttpApi;

/// Far more than any token, so that a device or a wrong file is not read to its end.
const FILE_BYTES: u64 = 64 << 10;

#[derive(Debug, clap::Args)]
pub struct TokenArgs {
    /// A file with the host's token [default: a new token at each start]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A file with a token that can look at everything but the export, and change nothing.
    #[arg(long, value_name = "FILE")]
    read_token_file: Option<PathBuf>,
    /// A file with the token of workers. It opens no route of the API.
    #[arg(long, value_name = "FILE")]
    worker_token_file: Option<PathBuf>,
}

pub struct Tokens {
    pub host: Option<String>,
    read: Option<String>,
    worker: Option<String>,
}

impl TokenArgs {
    /// A standby must refuse bad tokens as it starts, and not when it is needed.
    pub fn load(&self) -> Result<Tokens> {
        let load =
            |flag, file: &Option<PathBuf>| file.as_deref().map(|file| read(flag, file)).transpose();
        let host = load("--token-file", &self.token_file)?;
        let read = load("--read-token-file", &self.read_token_file)?;
        let worker = load("--worker-token-file", &self.worker_token_file)?;
        for (flags, one, other) in [
            ("--token-file and --read-token-file", &host, &read),
            ("--token-file and --worker-token-file", &host, &worker),
            ("--read-token-file and --worker-token-file", &read, &worker),
        ] {
            ensure!(
                one.is_none() || one != other,
                "{flags} have the same token; give each its own"
            );
        }
        Ok(Tokens { host, read, worker })
    }
}

impl Tokens {
    pub fn of_host_and_worker(host: String, worker: String) -> Result<Self> {
        HttpApi::check_token(&host)?;
        Ok(Self { host: Some(host), read: None, worker: Some(worker) })
    }

    pub fn lets_workers_in(&self) -> bool {
        self.worker.is_some()
    }

    /// Lets the tokens besides the host's into an API.
    pub fn add_to(&self, mut api: HttpApi) -> Result<HttpApi> {
        if let Some(token) = &self.read {
            api = api.read_token(token)?;
        }
        if let Some(token) = &self.worker {
            api = api.worker_token(token)?;
        }
        Ok(api)
    }
}

/// The token in a file, without a byte order mark or the white space around it.
pub fn read(flag: &str, path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES).read_to_end(&mut bytes))
        // Without the path, which may be the token itself.
        .with_context(|| format!("cannot read the file that {flag} names"))?;
    // This also follows the mark of UTF-16, which is what PowerShell's `>` writes.
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    let token = text.trim();
    HttpApi::check_token(token)
        .with_context(|| format!("{} has no usable token", path.display()))?;
    Ok(token.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "0123456789abcdef";

    fn read_bytes(bytes: impl AsRef<[u8]>) -> Result<String> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        read("--token-file", file.path())
    }

    #[test]
    fn a_file_gives_the_same_token_however_it_was_saved() {
        let marked = format!("\u{feff}{TOKEN}\r\n");
        let wide: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [TOKEN.into(), format!(" {TOKEN}\n\n").into(), marked.into(), wide] {
            assert_eq!(read_bytes(bytes).unwrap(), TOKEN);
        }
    }

    #[test]
    fn a_bad_token_is_refused_and_not_quoted() {
        for (text, cause) in [
            ("\n".into(), "at least 16"),
            ("0123456789".into(), "at least 16"),
            (TOKEN.repeat(9000), "at most 4096"),
            (format!("{TOKEN}\n{TOKEN}"), "one word"),
            (format!("{TOKEN}é"), "one word"),
        ] {
            let refusal = format!("{:#}", read_bytes(text).unwrap_err());
            assert!(refusal.contains(cause) && !refusal.contains("0123"), "{refusal}");
        }
    }
}
