//! What stands in for the terminal's modes on a system that is no Unix.

use std::io;

pub struct KeyByKey;

impl KeyByKey {
    pub fn begin(_is_drawn: bool) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub fn is_in_background() -> bool {
    false
}

pub fn has_piped_input() -> bool {
    false
}
