//! The HTTP client for a model's server or an MCP server.

use std::{error::Error, net::IpAddr, sync::LazyLock, time::Duration};

use reqwest::{Client, Url, redirect::Policy};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::support::tls_client;

const CONNECT_WITHIN: Duration = Duration::from_secs(30);

/// Loading the platform's roots reads many files, so it is done once.
static PLATFORM_TLS: LazyLock<Result<ClientConfig, rustls::Error>> =
    LazyLock::new(|| Ok(tls_client()?.with_platform_verifier()?.with_no_client_auth()));

/// A URL whose path ends in a slash, so that more can be joined to it.
pub(super) fn base_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("the base URL must be one that begins with http:// or https://")?;
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    Ok(url)
}

/// A client for this one server. It follows no redirect, which would take a key along.
pub(super) fn client(url: &Url) -> Result<Client, String> {
    let tls = if url.scheme() == "https" {
        PLATFORM_TLS.clone()
    } else {
        // Plain HTTP must work on a machine that has no roots.
        tls_client()
            .map(|tls| tls.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
    };
    let tls = tls.map_err(|error| format!("TLS cannot be set up: {error}"))?;
    let mut builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(Policy::none())
        .connect_timeout(CONNECT_WITHIN);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| with_causes(&error))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// An error's message, followed by those of its causes.
pub(super) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_gets_one_slash_and_keeps_its_query() {
        for (text, url) in [
            ("http://a", "http://a/"),
            ("http://a/v1", "http://a/v1/"),
            ("http://a/v1/", "http://a/v1/"),
            ("https://a/v1?version=2", "https://a/v1/?version=2"),
        ] {
            assert_eq!(base_url(text).unwrap().as_str(), url);
        }
        assert!(base_url("localhost:8080").is_err());
    }

    #[test]
    fn loopback_is_known_in_each_spelling() {
        let is_local = |host| is_loopback(&base_url(&format!("http://{host}:1")).unwrap());
        assert!(["127.0.0.2", "[::1]", "LOCALHOST", "a.localhost"].into_iter().all(is_local));
        assert!(!["192.0.2.1", "localhost.example"].into_iter().any(is_local));
    }
}
