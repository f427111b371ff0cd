//! The URL of a store. It may hold a password, and in a malformed one any part may be a piece of
//! that. So no error here quotes it.

use std::{borrow::Cow, fmt};

use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::TargetSessionAttrs};

use super::tls::Tls;
use crate::domain::{Error, Result};

/// The parameters that `tokio-postgres` reads itself.
const PASSED_ON: [&str; 15] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "host",
    "hostaddr",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "options",
    "password",
    "port",
    "sslnegotiation",
    "target_session_attrs",
    "user",
];
/// PostgreSQL cuts a longer name short, so two stores could end up in one schema.
const NAME_BYTES: usize = 63;

#[derive(Clone)]
pub(crate) struct Url(String);

/// What a URL says, with libpq's environment variables for what it leaves out.
pub(super) struct Settings {
    /// One for each host.
    pub hosts: Vec<Config>,
    pub schema: Option<String>,
    pub tls: Tls,
}

impl Url {
    pub fn new(url: String) -> Self {
        Self(url)
    }

    pub fn validate(&self) -> Result<()> {
        self.parse()?;
        Ok(())
    }

    pub(super) fn parse(&self) -> Result<Settings> {
        let url = self.0.trim();
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or_else(|| invalid("it must begin with postgres://"))?;
        let (credentials, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
        if credentials.contains(['/', '?']) || rest.contains('@') {
            return Err(invalid("in a name or a password, write @ as %40, / as %2F and ? as %3F"));
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));

        let mut tls = Tls {
            mode: variable("PGSSLMODE"),
            roots: variable("PGSSLROOTCERT"),
            certificate: variable("PGSSLCERT"),
            key: variable("PGSSLKEY"),
        };
        let mut schema = None;
        let mut passed_on = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("schema", name)) => schema = Some(decode(name)?),
                Some(("sslmode", mode)) => tls.mode = Some(decode(mode)?),
                Some(("sslrootcert", file)) => tls.roots = Some(decode(file)?),
                Some(("sslcert", file)) => tls.certificate = Some(decode(file)?),
                Some(("sslkey", file)) => tls.key = Some(decode(file)?),
                Some((name, _)) if PASSED_ON.contains(&name) => passed_on.push(pair),
                _ => {
                    return Err(invalid(format!(
                        "it has a parameter that is not one of: schema, sslmode, sslrootcert, sslcert, sslkey, {}",
                        PASSED_ON.join(", ")
                    )));
                }
            }
        }
        if schema.as_ref().is_some_and(|name| !(1..=NAME_BYTES).contains(&name.len())) {
            return Err(invalid(format!("`schema` must have 1 to {NAME_BYTES} bytes")));
        }

        let query = passed_on.join("&");
        let of_host =
            |host| config(&format!("postgres://{credentials}{host}/{database}?{query}"), &tls);
        let hosts = hosts.split(',').map(of_host).collect::<Result<_>>()?;
        Ok(Settings { hosts, schema, tls })
    }
}

fn config(url: &str, tls: &Tls) -> Result<Config> {
    // The cause names a parameter, and never its value.
    let mut config: Config =
        url.parse().map_err(|error| invalid(super::server::explain(&error)))?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(invalid("it names no host"));
    }
    if config.get_target_session_attrs() == TargetSessionAttrs::ReadOnly {
        return Err(invalid("a store needs the primary, so leave `target_session_attrs` out"));
    }
    config.target_session_attrs(TargetSessionAttrs::ReadWrite).ssl_mode(tls.negotiation()?);
    if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("teamwake");
    }
    Ok(config)
}

fn decode(value: &str) -> Result<String> {
    let decoded = percent_decode_str(value).decode_utf8();
    decoded.map(Cow::into_owned).map_err(|_| invalid("a parameter is not UTF-8"))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn invalid(cause: impl fmt::Display) -> Error {
    Error::InvalidArgument(format!("the PostgreSQL URL is not valid: {cause}"))
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Url").finish_non_exhaustive()
    }
}
