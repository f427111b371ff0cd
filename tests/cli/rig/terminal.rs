//! A command on a pseudo-terminal, at which the test is the user.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Command, Output, Stdio},
    sync::{Arc, Mutex},
    time::Instant,
};

use rustix::{
    pty::{self, OpenptFlags},
    termios::{self, LocalModes, Winsize},
};

use super::{PATIENCE, Running};

pub struct Terminal {
    pub process: Running,
    keys: File,
    /// The command's own side.
    device: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen the test has gone past.
    read: usize,
}

impl Terminal {
    /// Standard output stays a pipe. `term` is the value of `TERM`.
    pub fn run(mut command: Command, term: &str) -> Self {
        let keys =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&keys).unwrap();
        let size = Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&keys, size).unwrap();
        let path = pty::ptsname(&keys, Vec::new()).unwrap().into_string().unwrap();
        let flags =
            rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let device = File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty()).unwrap());
        command.env("TERM", term).stdout(Stdio::piped());
        command.stdin(device.try_clone().unwrap()).stderr(device.try_clone().unwrap());

        let keys = File::from(keys);
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, shared) = (keys.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                shared.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { process: Running(Some(command.spawn().unwrap())), keys, device, screen, read: 0 }
    }

    /// Waits for a text after the last one that was waited for, and returns all up to its end.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> String {
        let began = Instant::now();
        loop {
            let new = self.screen.lock().unwrap()[self.read..].to_vec();
            if let Some(at) = new.windows(text.len()).position(|part| part == text.as_bytes()) {
                self.read += at + text.len();
                return String::from_utf8_lossy(&new[..at + text.len()]).replace('\r', "");
            }
            assert!(
                began.elapsed() < PATIENCE,
                "no {text:?} in:\n{}",
                String::from_utf8_lossy(&new)
            );
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    pub fn types(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line as one does who has first read the question.
    pub fn answers(&mut self, line: &str) {
        std::thread::sleep(std::time::Duration::from_secs(1));
        self.types(&format!("{line}\r"));
    }

    /// Waits for the command's end, which must leave the terminal as a shell expects it.
    pub fn wait(&mut self) -> Output {
        let output = Running(self.process.0.take()).wait();
        let modes = termios::tcgetattr(&self.device).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON));
        output
    }
}
