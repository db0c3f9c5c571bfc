//! Takes connections, with or without TLS, and bounds how many there are and how long one may dawdle.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::{Extension, Router};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use tokio_util::sync::CancellationToken;

/// On each address. Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 16_384;

/// For a connection's first byte, or its TLS handshake.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

/// For a request's head, from the end of the one before. It is longer than clients keep an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(330);

const MAX_BUFFER_BYTES: usize = 256 << 10;

/// Out of file descriptors, accepting fails at once until some are closed.
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(100);

/// In each request's extensions: where it came in.
#[derive(Clone, Copy)]
pub struct Listener {
    pub is_loopback: bool,
}

#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl Tls {
    /// Both files are PEM, and the first is the whole chain.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self> {
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect)
            .with_context(|| format!("tls_cert: cannot read certificates from {}", certificate.display()))?;
        let key = PrivateKeyDer::from_pem_file(key)
            .with_context(|| format!("tls_key: cannot read a private key from {}", key.display()))?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that is built in")]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .context("tls_cert and tls_key do not make a pair")?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self(Arc::new(config).into()))
    }
}

pub fn is_loopback(listener: &TcpListener) -> bool {
    listener.local_addr().is_ok_and(|address| address.ip().to_canonical().is_loopback())
}

/// Returns once `stop` is cancelled and the requests in flight are answered.
pub async fn accept(listener: TcpListener, tls: Option<Tls>, router: Router, stop: CancellationToken) {
    let router = router.layer(Extension(Listener { is_loopback: is_loopback(&listener) }));
    let (room, connections) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), GracefulShutdown::new());
    let next = async || (Arc::clone(&room).acquire_owned().await, listener.accept().await);
    while let Some((place, accepted)) = stop.run_until_cancelled(next()).await {
        let Ok((socket, _)) = accepted else {
            tokio::time::sleep(PAUSE_AFTER_FAULT).await;
            continue;
        };
        let serving = greet(socket, tls.clone(), router.clone(), connections.watcher(), stop.clone());
        tokio::spawn(async move { (serving.await, place) });
    }
    drop(listener);
    connections.shutdown().await;
}

async fn greet(
    socket: TcpStream,
    tls: Option<Tls>,
    router: Router,
    watcher: Watcher,
    stop: CancellationToken,
) -> Option<()> {
    _ = socket.set_nodelay(true);
    // Boxed, so that a plain connection does not carry the room for a TLS one.
    if let Some(Tls(acceptor)) = tls {
        let secure = async move {
            let socket =
                stop.run_until_cancelled(timeout(GREETING_TIMEOUT, acceptor.accept(socket))).await?.ok()?.ok()?;
            serve(socket, router, watcher).await
        };
        return Box::pin(secure).await;
    }
    stop.run_until_cancelled(timeout(GREETING_TIMEOUT, socket.peek(&mut [0]))).await?.ok()?.ok()?;
    serve(socket, router, watcher).await
}

async fn serve(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    watcher: Watcher,
) -> Option<()> {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_BUFFER_BYTES);
    http.http2().timer(TokioTimer::new()).keep_alive_interval(HEAD_TIMEOUT);
    watcher.watch(http.serve_connection(TokioIo::new(socket), TowerToHyperService::new(router))).await.ok()
}
