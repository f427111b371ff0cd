//! TLS, with libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.

use std::sync::Arc;

use rustls::{
    DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::invalid;
use crate::{
    domain::{Error, Result},
    support::tls_client,
};

/// As `sslrootcert`, it stands for the platform's roots.
const SYSTEM: &str = "system";

pub(super) struct Tls {
    pub mode: Option<String>,
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl Tls {
    fn mode(&self) -> &str {
        match (&self.mode, self.roots.as_deref()) {
            (Some(mode), _) => mode,
            (None, Some(SYSTEM)) => "verify-full",
            (None, _) => "prefer",
        }
    }

    /// Whether to ask the server for TLS, and whether to insist.
    pub fn negotiation(&self) -> Result<SslMode> {
        match (self.mode(), self.roots.as_deref()) {
            ("disable", _) => Ok(SslMode::Disable),
            ("verify-full", _) => Ok(SslMode::Require),
            // Anybody can get a certificate from a public authority, though not for our host.
            (_, Some(SYSTEM)) => Err(invalid("sslrootcert=system needs sslmode=verify-full")),
            ("verify-ca", None) => Err(invalid("sslmode=verify-ca needs a file as `sslrootcert`")),
            ("require" | "verify-ca", _) => Ok(SslMode::Require),
            ("allow" | "prefer", _) => Ok(SslMode::Prefer),
            _ => Err(invalid(
                "`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full",
            )),
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let builder = tls_client().map_err(failed)?;
        let algorithms = builder.crypto_provider().signature_verification_algorithms;

        let trust = |roots, checks_name| Arc::new(Verifier { roots, checks_name, algorithms });
        let builder = match (self.mode(), self.roots.as_deref()) {
            ("verify-full", None | Some(SYSTEM)) => {
                builder.with_platform_verifier().map_err(failed)?
            }
            ("disable", _) | (_, None) => {
                builder.dangerous().with_custom_certificate_verifier(trust(None, false))
            }
            (mode, Some(file)) => {
                let verifier = trust(Some(Roots::read(file)?), mode == "verify-full");
                builder.dangerous().with_custom_certificate_verifier(verifier)
            }
        };
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let chain = certificates("sslcert", certificate)?;
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| unreadable("sslkey", key, error))?;
                builder.with_client_auth_cert(chain, key).map_err(failed)?
            }
            _ => return Err(invalid("`sslcert` and `sslkey` go together")),
        };
        // PostgreSQL 17 requires it with `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }
}

/// The certificates of `sslrootcert`.
#[derive(Debug)]
struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
}

impl Roots {
    fn read(file: &str) -> Result<Self> {
        let certificates = certificates("sslrootcert", file)?;
        let mut anchors = RootCertStore::empty();
        for certificate in &certificates {
            anchors
                .add(certificate.clone())
                .map_err(|error| unreadable("sslrootcert", file, error))?;
        }
        Ok(Self { certificates, anchors })
    }
}

fn certificates(parameter: &str, file: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unreadable(parameter, file, "it has no certificate")),
        Ok(found) => Ok(found),
        Err(error) => Err(unreadable(parameter, file, error)),
    }
}

/// Checks as much as the mode asks for. rustls's own verifier always checks all.
#[derive(Debug)]
struct Verifier {
    /// With none, any certificate will do.
    roots: Option<Roots>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed certificate is its own root, which libpq allows and webpki does not.
        if !roots.certificates.contains(certificate) {
            let (anchors, algorithms) = (&roots.anchors, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                anchors,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn unreadable(parameter: &str, file: &str, cause: impl std::fmt::Display) -> Error {
    Error::InvalidArgument(format!("cannot read {file}, the `{parameter}` for PostgreSQL: {cause}"))
}

fn failed(cause: rustls::Error) -> Error {
    Error::Storage(format!("cannot set up TLS for PostgreSQL: {cause}"))
}
