//! The dashboard's files. They hold no data: the page gets that from the HTTP API, with the token.

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    routing::get,
};

/// The browser then loads nothing from elsewhere, and refuses to turn a string into markup. The
/// hash is that of the one inline script in `index.html`.
const POLICY: &str = "default-src 'none'; script-src 'self' 'sha256-97E8OLTFeaXcEAMKpBVQcnOlc+mmvSnY7s9M4mt1afQ='; \
    style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// The path, media type and content of each file.
macro_rules! files {
    ($media:literal: $($name:literal),+) => {
        [$((concat!("/dashboard/", $name), $media, include_str!($name)),)+]
    };
}

pub(super) fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    let page = [("/", "text/html; charset=utf-8", include_str!("index.html"))];
    let styles =
        files!("text/css": "theme.css", "layout.css", "panels.css", "timeline.css", "phone.css");
    let scripts = files!("text/javascript":
        "actions.js", "alerts.js", "api.js", "attention.js", "board.js", "changes.js", "chart.js",
        "dom.js", "feed.js", "forms.js", "header.js", "inspector.js", "jobs.js", "lock.js",
        "main.js", "messages.js", "model.js", "outlook.js", "panels.js", "parts.js", "records.js",
        "sync.js", "thread.js", "timeline.js", "transcript.js", "tree.js", "view.js", "words.js",
        "workers.js"
    );
    let mut router = Router::new();
    for (path, media, text) in page.into_iter().chain(styles).chain(scripts) {
        let headers = [
            (CONTENT_TYPE, media),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router = router.route(path, get((headers, text)));
    }
    router
}
