//! Where a command listens: its socket, its token, and the `server.json` that tells others of both.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use axum::{Router, extract::Request};
use teamwake::{
    Runtime,
    server::{HttpApi, serve},
};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

use crate::{
    data::{Published, ServerFile},
    stores::Use,
};

/// A socket that answers nobody yet.
pub struct Listener {
    socket: TcpListener,
    dir: PathBuf,
    pub address: Address,
}

pub struct Address {
    socket: SocketAddr,
    token: String,
    /// Whether the token is the user's own, which is never printed.
    is_token_given: bool,
}

/// It serves, and `server.json` says so, until this is dropped.
pub struct Endpoint {
    pub address: Address,
    routes: watch::Sender<Router>,
    _published: Published,
    _server: AbortOnDropHandle<Infallible>,
}

impl Listener {
    /// Call it before the runtime starts. If it failed after that, it would cut turns off.
    pub async fn bind(dir: &Path, listen: SocketAddr, token: Option<String>) -> Result<Self> {
        if let Some(ServerFile { pid, url, .. }) = ServerFile::find(dir) {
            bail!("{} is in use by process {pid}, which listens on {url}", dir.display());
        }
        let socket = TcpListener::bind(listen).await;
        let socket = socket.with_context(|| format!("cannot listen on {listen}"))?;
        let mut own = socket.local_addr()?;
        if own.ip().is_unspecified() {
            own.set_ip(if own.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let is_token_given = token.is_some();
        let token = token.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        Ok(Self {
            socket,
            dir: dir.into(),
            address: Address { socket: own, token, is_token_given },
        })
    }

    pub fn serve(self, router: Router, command: Option<Use>) -> Result<Endpoint> {
        let Self { socket, dir, address } = self;
        let (routes, current) = watch::channel(router);
        let forward = move |request: Request| current.borrow().clone().oneshot(request);
        let router = Router::new().fallback_service(tower::service_fn(forward));
        let server = AbortOnDropHandle::new(tokio::spawn(serve(socket, router)));

        let token = address.token.clone();
        let file = ServerFile { url: address.url(), token, pid: std::process::id(), command };
        let published = file.publish(&dir).context("cannot write server.json")?;
        Ok(Endpoint { address, routes, _published: published, _server: server })
    }
}

impl Endpoint {
    /// Has another router answer from the next request on, also on connections that are open.
    pub fn switch_to(&self, router: Router) {
        self.routes.send_modify(|routes| *routes = router);
    }
}

impl Address {
    pub fn url(&self) -> String {
        format!("http://{}", self.socket)
    }

    pub fn dashboard(&self) -> String {
        if self.is_token_given {
            return format!("{}/", self.url());
        }
        format!("{}/#token={}", self.url(), self.token)
    }

    /// An API that answers to this address and token.
    pub fn api(&self, runtime: &Runtime) -> HttpApi {
        let own_name = match self.socket {
            SocketAddr::V4(socket) => socket.ip().to_string(),
            SocketAddr::V6(socket) => format!("[{}]", socket.ip()),
        };
        HttpApi::new(runtime.clone(), &self.token).allow_host(own_name)
    }
}
