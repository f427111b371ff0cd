//! Shortening a text, with a mark that says by how much.

use super::prefix;

const MARK_OPENS: &str = "[… ";
const MARK_CLOSES: &str = " bytes cut …]";

/// What stands in the place of the bytes that were cut.
pub(crate) fn cut_mark(bytes: usize) -> String {
    format!("{MARK_OPENS}{bytes}{MARK_CLOSES}")
}

/// `text` if it has at most `bytes`. Otherwise that much of its start and its end, around a mark.
pub(crate) fn clip(text: String, bytes: usize) -> String {
    if text.len() <= bytes {
        return text;
    }
    let (start, end) = (prefix(&text, bytes / 2), suffix(&text, bytes / 2));
    let middle = &text[start.len()..text.len() - end.len()];
    format!("{start}\n{}\n{end}", cut_mark(length_before_cuts(middle)))
}

/// The same for a title, which keeps only its start.
pub(crate) fn clip_title(title: String, bytes: usize) -> String {
    let start = prefix(&title, bytes);
    match &title[start.len()..] {
        "" => title,
        rest => format!("{start}{}", cut_mark(length_before_cuts(rest))),
    }
}

/// A text up to its first cut.
pub(crate) fn before_cut(text: &str) -> &str {
    text.split_once(MARK_OPENS).map_or(text, |(start, _)| start)
}

/// So that a text which is cut a second time still says how much of the original is missing.
fn length_before_cuts(text: &str) -> usize {
    let mut length = text.len();
    for rest in text.split(MARK_OPENS).skip(1) {
        if let Some(Ok(bytes)) = rest.split_once(MARK_CLOSES).map(|(number, _)| number.parse()) {
            length = length.saturating_add(bytes).saturating_sub(cut_mark(bytes).len());
        }
    }
    length
}

/// The longest end of `text` that has at most `bytes` and begins between characters.
pub(crate) fn suffix(text: &str, bytes: usize) -> &str {
    let start =
        (text.len().saturating_sub(bytes)..text.len()).find(|at| text.is_char_boundary(*at));
    &text[start.unwrap_or(text.len())..]
}

/// Does what [`clip`] does to a text that comes in pieces, and holds at most twice `BYTES`.
#[derive(Debug, Default, Clone)]
pub(crate) struct Clipper<const BYTES: usize> {
    /// The start of the text, and then its latest part.
    kept: String,
    /// Where bytes are missing from that, and how many.
    gap: Option<(usize, usize)>,
}

impl<const BYTES: usize> Clipper<BYTES> {
    pub fn push(&mut self, piece: &str) {
        self.kept.push_str(piece);
        if self.kept.len() > 2 * BYTES {
            self.widen_gap();
            self.kept.shrink_to(2 * BYTES);
        }
    }

    pub fn finish(mut self) -> String {
        if self.kept.len() > BYTES || self.gap.is_some() {
            self.widen_gap();
        }
        if let Some((at, bytes)) = self.gap {
            self.kept.insert_str(at, &format!("\n{}\n", cut_mark(bytes)));
        }
        self.kept
    }

    fn widen_gap(&mut self) {
        let (at, bytes) = self.gap.get_or_insert((prefix(&self.kept, BYTES / 2).len(), 0));
        let middle = *at..self.kept.len() - suffix(&self.kept[*at..], BYTES / 2).len();
        *bytes += middle.len();
        self.kept.drain(middle);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_cut_alike_however_it_arrives() {
        assert_eq!(clip("abcdefgh".into(), 8), "abcdefgh");
        assert_eq!(clip("abcéfghij".into(), 8), "abc\n[… 3 bytes cut …]\nghij");
        for length in 0..40 {
            let text: String = "aé€😀".chars().cycle().take(length).collect();
            let mut clipper = Clipper::<16>::default();
            for piece in text.split_inclusive(|_| true) {
                clipper.push(piece);
            }
            assert_eq!(clipper.finish(), clip(text, 16));
        }
    }

    #[test]
    fn a_second_cut_counts_the_first() {
        // Two of the bytes are the line breaks around the first mark.
        assert_eq!(clip(clip("x".repeat(1000), 100), 4), "xx\n[… 998 bytes cut …]\nxx");
    }
}
