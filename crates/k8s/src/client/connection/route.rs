//! The way to one server: TCP, perhaps a proxy, and perhaps TLS.

use super::address::Address;
use super::config::given;
use super::pool::{Dialed, Stream};
use super::proxy;
use super::tls::{Identity, Tls, explain};
use http::header::{AUTHORIZATION, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{Request, Uri, request};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::rt::TokioIo;
use kube::config::Cluster;
use std::fmt;
use tower::ServiceExt;

const AGENT: &str = concat!("whykilled/", env!("CARGO_PKG_VERSION"));

pub(super) struct Route {
    server: Address,
    /// The name to expect in the server's certificate.
    server_name: String,
    proxy: Option<Address>,
    /// There is none if neither the server nor the proxy speaks TLS, so that no trust store is needed then.
    tls: Option<Tls>,
}

impl Route {
    pub(super) fn new(server: Address, cluster: &Cluster) -> Result<Route, String> {
        let proxy = proxy::choose(&server, given(&cluster.proxy_url))?;
        let needs_tls = server.is_tls() || proxy.as_ref().is_some_and(Address::is_tls);
        let tls = needs_tls.then(|| Tls::new(cluster)).transpose()?;
        let server_name = given(&cluster.tls_server_name).unwrap_or(server.host()).to_owned();
        Ok(Route { server, server_name, proxy, tls })
    }

    pub(super) fn server(&self) -> &Address {
        &self.server
    }

    /// The start of a request for an absolute path.
    pub(super) fn request(&self, path_and_query: &str) -> request::Builder {
        let mut request = Request::get(format!("{}{path_and_query}", self.server)).header(USER_AGENT, AGENT);
        if let Some(login) = self.server.authorization() {
            request = request.header(AUTHORIZATION, login);
        }
        if let Some(login) = self.forwarding_proxy().and_then(Address::authorization) {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        request
    }

    /// An HTTP proxy is handed plain requests as they are, and makes a tunnel only for TLS.
    fn forwarding_proxy(&self) -> Option<&Address> {
        self.proxy.as_ref().filter(|proxy| !self.server.is_tls() && !is_socks(proxy))
    }

    pub(super) async fn dial(&self, identity: Option<&Identity>) -> Result<Dialed, String> {
        let stream = match &self.proxy {
            Some(proxy) => self.through(proxy, identity).await?,
            None => tcp(&self.server).await?,
        };
        match &self.tls {
            Some(tls) if self.server.is_tls() => {
                let stream = tls.secure(stream, &self.server_name, identity, &["h2", "http/1.1"]).await?;
                let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                Ok(if is_http2 { Dialed::Http2(Box::new(stream)) } else { Dialed::Http1(Box::new(stream)) })
            }
            _ if self.forwarding_proxy().is_some() => Ok(Dialed::Forwarding(stream)),
            _ => Ok(Dialed::Http1(stream)),
        }
    }

    async fn through(&self, proxy: &Address, identity: Option<&Identity>) -> Result<Stream, String> {
        if is_socks(proxy) {
            let mut socks = SocksV5::new(uri(proxy)?, connector());
            if let Some((user, password)) = proxy.login.clone() {
                socks = socks.with_auth(user, password);
            }
            let stream = socks.oneshot(uri(&self.server)?).await.map_err(|error| explain(&error))?;
            return Ok(Box::new(stream.into_inner()));
        }
        let mut stream = tcp(proxy).await?;
        if let Some(tls) = self.tls.as_ref().filter(|_| proxy.is_tls()) {
            stream = Box::new(tls.secure(stream, proxy.host(), identity, &[]).await?);
        }
        if self.server.is_tls() { tunnel(stream, proxy, &self.server).await } else { Ok(stream) }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.server)?;
        self.proxy.iter().try_for_each(|proxy| write!(formatter, ", through the proxy {proxy}"))
    }
}

fn is_socks(proxy: &Address) -> bool {
    proxy.scheme.starts_with("socks")
}

fn uri(address: &Address) -> Result<Uri, String> {
    format!("http://{}", address.host_and_port()).parse().map_err(|error| explain(&error))
}

/// It tries a name's IPv6 and IPv4 addresses side by side, as Go does.
fn connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector
}

async fn tcp(address: &Address) -> Result<Stream, String> {
    let stream = connector().oneshot(uri(address)?).await.map_err(|error| explain(&error))?;
    Ok(Box::new(stream.into_inner()))
}

/// hyper-util's tunnel is not used, because it does not say how the proxy refused.
async fn tunnel(stream: Stream, proxy: &Address, server: &Address) -> Result<Stream, String> {
    let target = server.host_and_port();
    let mut request = Request::connect(&target).header(HOST, &target).header(USER_AGENT, AGENT);
    if let Some(login) = proxy.authorization() {
        request = request.header(PROXY_AUTHORIZATION, login);
    }
    let request = request.body(String::new()).map_err(|error| explain(&error))?;
    let failed = |error: hyper::Error| explain(&error);
    let mut builder = hyper::client::conn::http1::Builder::new();
    let (mut sender, driver) =
        builder.title_case_headers(true).handshake(TokioIo::new(stream)).await.map_err(failed)?;
    tokio::spawn(driver.with_upgrades());
    let response = sender.send_request(request).await.map_err(failed)?;
    if !response.status().is_success() {
        return Err(format!("the proxy answers {}", response.status()));
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(failed)?)))
}
