//! The HTTP and gRPC interface: routes, limits and errors. It makes no decision about the data.

mod api;
mod app;
mod body;
mod error;
mod extract;
mod langfuse;
mod mcp;
mod otlp;
mod stream;
mod ui;

use std::time::Duration;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tower_http::catch_panic::CatchPanicLayer;

pub use self::api::openapi;
use self::app::App;
pub use self::app::{Options, Services, UiFiles};
use self::error::ApiError;

/// How long the requests in flight get to finish once the daemon is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// Serves everything on every listener until `stop` is cancelled.
pub async fn serve(listeners: Vec<TcpListener>, services: Services, options: Options, stop: CancellationToken) {
    let router = router(App::new(services, options, stop.clone()));
    let mut servers = JoinSet::new();
    for listener in listeners {
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        let stopped = stop.clone().cancelled_owned();
        servers.spawn(axum::serve(listener, router.clone()).with_graceful_shutdown(stopped).into_future());
    }
    stop.cancelled().await;
    if tokio::time::timeout(GRACE, servers.join_all()).await.is_err() {
        tracing::warn!("stopping with requests still in flight");
    }
}

fn router(app: App) -> Router {
    let api = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .merge(api::router())
        .merge(otlp::router())
        .merge(langfuse::router())
        .fallback(ui::serve)
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
        })
        .layer(CatchPanicLayer::custom(|_| ApiError::internal().into_response()))
        .with_state(app);
    api.clone().merge(mcp::router(api))
}
