//! The cryptography of every TLS client. It is named, because the process-wide default is the host's
//! to choose.

use std::sync::Arc;

use rustls::{ClientConfig, ConfigBuilder, WantsVerifier};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc is slow to build")]
pub(crate) fn tls_client() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
}
