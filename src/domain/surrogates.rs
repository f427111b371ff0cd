//! Half characters in JSON.
//!
//! JavaScript cuts a string by UTF-16 units, and so sometimes inside an emoji. It writes the half
//! that is left as an escape such as `\ud83d`, for which serde refuses the whole document.

use std::borrow::Cow;

const ESCAPE_BYTES: usize = r"\ud83d".len();

/// JSON text in which each lone surrogate is U+FFFD.
pub(crate) fn mend_surrogates(json: &str) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.as_bytes().iter().skip(at).position(|byte| *byte == b'\\') {
        at += found;
        match (escaped_unit(json, at), escaped_unit(json, at + ESCAPE_BYTES)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at += 2 * ESCAPE_BYTES,
            (Some(0xD800..=0xDFFF), _) => {
                mended.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\ufffd");
                at += ESCAPE_BYTES;
            }
            // Past the escaped character, which may be another backslash.
            _ => at += 2,
        }
    }
    mended
}

/// The UTF-16 unit of the `\u` escape that starts at this byte, if one does.
pub(crate) fn escaped_unit(json: &str, at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?;
    u16::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_halves_are_replaced() {
        for (json, text) in [
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\uDE00é""#, "\u{fffd}é"),
            (r#""\ud83d\ud83d\ude00\ude00""#, "\u{fffd}😀\u{fffd}"),
            (r#""\ud83d\n\u00e9""#, "\u{fffd}\né"),
            (r#""\\ud83d \\\ud83d""#, "\\ud83d \\\u{fffd}"),
        ] {
            assert_eq!(serde_json::from_str::<String>(&mend_surrogates(json)).unwrap(), text);
        }
        assert_eq!(mend_surrogates(r"\é \ud8é \"), r"\é \ud8é \");
    }
}
