//! The terminal's modes. Raw mode is not used, so Ctrl-C stays a signal and output needs no care.

use std::{
    fs::{self, File},
    io::{self, IsTerminal},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::FileTypeExt,
    },
};

use crossterm::{
    event::{DisableBracketedPaste, EnableBracketedPaste},
    execute,
};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

/// While this lives, the terminal passes on each key as it is typed.
pub struct KeyByKey {
    terminal: OwnedFd,
    before: Termios,
    is_drawn: bool,
}

impl KeyByKey {
    /// `is_drawn` is whether the caller shows what is typed, so that the terminal must not.
    pub fn begin(is_drawn: bool) -> io::Result<Self> {
        let terminal = if io::stdin().is_terminal() {
            io::stdin().as_fd().try_clone_to_owned()?
        } else {
            File::open("/dev/tty")?.into()
        };
        let before = termios::tcgetattr(&terminal)?;
        let mut modes = before.clone();
        modes.local_modes.remove(LocalModes::ICANON);
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        if is_drawn {
            modes.local_modes.remove(LocalModes::ECHO);
            execute!(io::stderr(), EnableBracketedPaste)?;
        }
        termios::tcsetattr(&terminal, OptionalActions::Now, &modes)?;
        Ok(Self { terminal, before, is_drawn })
    }
}

impl Drop for KeyByKey {
    fn drop(&mut self) {
        // In the background the terminal is the shell's, which has set its own modes.
        if is_in_background() {
            return;
        }
        // These fail only if the terminal has gone.
        let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.before);
        if self.is_drawn {
            let _ = execute!(io::stderr(), DisableBracketedPaste);
        }
    }
}

/// A job in the background is stopped as soon as it reads the terminal or sets its modes.
pub fn is_in_background() -> bool {
    termios::tcgetpgrp(io::stderr()).is_ok_and(|group| group != rustix::process::getpgrp())
}

/// Whether standard input is a pipe, or a file with something in it.
pub fn has_piped_input() -> bool {
    fs::metadata("/dev/stdin")
        .is_ok_and(|input| input.file_type().is_fifo() || input.is_file() && input.len() > 0)
}
