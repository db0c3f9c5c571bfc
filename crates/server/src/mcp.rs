//! `/mcp`: the MCP tools over streamable HTTP. They call the API in process, as the caller.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use mcpd_access::Caller;
use mcpd_mcp::{Api, Get, Server};
use mcpd_model::{ErrorBody, Json, ProjectName};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::runtime::Handle;
use tower::ServiceExt;

use crate::error::{ApiError, ApiResult};
use crate::extract::{PROJECT_HEADER, header, named_project};

/// Three filters of the greatest length fit, however they are escaped.
const MAX_REQUEST_BYTES: usize = 256 << 10;

pub fn router(api: Router) -> Router {
    Router::new().route("/mcp", any(handle)).with_state(api)
}

/// Nothing outlives a request, so any of several daemons can take the next.
async fn handle(State(api): State<Router>, request: Request) -> ApiResult<Response> {
    let server = Server::new(InProcess {
        api,
        runtime: Handle::current(),
        caller: request.extensions().get().cloned().ok_or_else(ApiError::internal)?,
        project: named_project(request.headers(), request.uri())?,
        project_is_fixed: header(request.headers(), PROJECT_HEADER)?.is_some(),
    });
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
        // The guard has checked `Host` and `Origin`.
        .disable_allowed_hosts();
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(request).await.into_response())
}

struct InProcess {
    api: Router,
    runtime: Handle,
    caller: Caller,
    project: Option<ProjectName>,
    /// The header wins over the query in the API, so a proxy that sets it expects it to hold here too.
    project_is_fixed: bool,
}

impl InProcess {
    fn request(&self, get: &Get) -> Result<Request> {
        let project = match (&self.project, &get.project) {
            (Some(own), Some(asked)) if self.project_is_fixed && own != asked => {
                bail!("project: its key or the {PROJECT_HEADER} header holds this connection to {:?}", own.as_str())
            }
            (own, asked) => asked.as_ref().or(own.as_ref()),
        };
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&get.query).finish();
        let mut request = Request::get(format!("/api/v1/{}?{query}", get.path));
        if let Some(project) = project {
            request = request.header(PROJECT_HEADER, project.as_str().as_bytes());
        }
        Ok(request.extension(self.caller.clone()).body(Body::empty())?)
    }
}

impl Api for InProcess {
    fn get(&self, get: &Get) -> Result<Json> {
        self.runtime.block_on(async {
            let (head, body) = self.api.clone().oneshot(self.request(get)?).await?.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await?;
            if !head.status.is_success() {
                return Err(anyhow!(serde_json::from_slice::<ErrorBody>(&body)?.error.message));
            }
            Ok(Json::parse(String::from_utf8(body.into())?)?)
        })
    }
}
