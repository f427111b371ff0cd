//! A prompt on the command line.

use std::io;

use anyhow::{Context, Result};

/// Refuses one word that starts with `-`, which is most likely a misspelt flag. After `--` it is not.
pub fn not_a_flag(word: &str) -> Result<String, String> {
    let is_like_a_flag =
        word.len() > 1 && word.starts_with('-') && !word.contains(char::is_whitespace);
    if is_like_a_flag && !std::env::args_os().any(|arg| arg == "--") {
        return Err("there is no such flag; if this is the prompt, put `--` before it".into());
    }
    Ok(word.to_owned())
}

/// The text itself or, for `-`, all of standard input.
pub fn read(word: &str) -> Result<String> {
    if word != "-" {
        return Ok(word.to_owned());
    }
    let mut bytes = Vec::new();
    io::copy(&mut io::stdin(), &mut bytes).context("cannot read standard input")?;
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(!is_malformed, "standard input is not valid {}", encoding.name());
    Ok(text.replace("\r\n", "\n"))
}
