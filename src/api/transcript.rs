//! Pages of a thread's transcript.

use crate::Entry;

request! {
    /// Which page of a transcript to read. With none of the first three, it is the oldest.
    TranscriptQuery;
    required {}
    optional {
        /// Read forwards, from the entry after this `seq`.
        after: Option<u64>,
        /// Read backwards, from the entry before this `seq`.
        before: Option<u64>,
        /// Read backwards, from the newest entry.
        #[serde(default)]
        newest: bool,
        /// From 1 to 1,000. The default is 100. A page also ends once it has 4 MiB of text.
        limit: Option<usize>,
    }
}

answer! {
    /// One page of a transcript.
    Transcript {
        /// The entries, oldest first, whichever way the page was read.
        items: Vec<Entry>,
        /// The `after` for the next page or, reading backwards, its `before`. Null at the end.
        next: Option<u64>,
    }
}
