//! The line that the user types while the output scrolls by above it.

use std::io;

use crossterm::{
    event::{Event, EventStream, KeyCode, KeyEvent, KeyModifiers},
    style::Stylize,
};
use futures::StreamExt;
use tui_input::{Input, backend::crossterm::EventHandler};

use super::terminal::KeyByKey;
use crate::output;

/// How many characters are shown on each side of the cursor.
const SHOWN: usize = 200;

pub struct Keyboard {
    keys: EventStream,
    line: Input,
    _mode: KeyByKey,
}

pub enum Typed {
    /// The line has changed, and is not finished.
    More,
    Line(String),
    /// Ctrl-D on an empty line.
    End,
}

impl Keyboard {
    /// `is_drawn` is whether the caller shows the line. If not, the terminal does.
    pub fn open(is_drawn: bool) -> io::Result<Self> {
        let mode = KeyByKey::begin(is_drawn)?;
        Ok(Self { keys: EventStream::new(), line: Input::default(), _mode: mode })
    }

    pub fn is_empty(&self) -> bool {
        self.line.value().is_empty()
    }

    /// Waits for a key, or gives none if the terminal has gone. It is cancel-safe.
    pub async fn next(&mut self) -> Option<Typed> {
        let event = self.keys.next().await?.ok()?;
        Some(match event {
            Event::Key(KeyEvent { code: KeyCode::Enter, .. }) => {
                Typed::Line(self.line.value_and_reset())
            }
            Event::Key(KeyEvent {
                code: KeyCode::Char('d'),
                modifiers: KeyModifiers::CONTROL,
                ..
            }) if self.is_empty() => Typed::End,
            // Its line breaks are part of the text, and do not send it.
            Event::Paste(text) => {
                let (before, after) = self.around_cursor();
                let before = before + &text.replace("\r\n", "\n").replace('\r', "\n");
                let cursor = before.chars().count();
                self.line = Input::new(before + &after).with_cursor(cursor);
                Typed::More
            }
            event => {
                self.line.handle_event(&event);
                Typed::More
            }
        })
    }

    fn around_cursor(&self) -> (String, String) {
        let mut chars = self.line.value().chars();
        (chars.by_ref().take(self.line.cursor()).collect(), chars.collect())
    }

    /// The line with its cursor, or `hint` if it is empty.
    pub fn drawing(&self, hint: &str) -> String {
        if self.is_empty() {
            return format!("> {} {}", " ".reverse(), hint.dim());
        }
        let show = |chars: &[char]| output::plain(&String::from_iter(chars)).replace('\n', "↵");
        let mut chars: Vec<_> = self.line.value().chars().collect();
        chars.push(' ');
        let cursor = self.line.cursor();
        let (start, end) = (cursor.saturating_sub(SHOWN), chars.len().min(cursor + SHOWN));
        format!(
            "> {}{}{}{}{}",
            if start > 0 { "…" } else { "" },
            show(&chars[start..cursor]),
            show(&chars[cursor..=cursor]).reverse(),
            show(&chars[cursor + 1..end]),
            if end < chars.len() { "…" } else { "" },
        )
    }
}
