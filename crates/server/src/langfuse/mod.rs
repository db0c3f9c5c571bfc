//! What the Langfuse SDKs call besides OTLP.

mod batches;
mod score;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Redirect;
use axum::routing::{any, get, post};
use axum::{Json, Router};
use mcpd_model::{TraceId, excerpt};
use serde_json::{Value, json};

use crate::app::App;
use crate::error::{ApiError, ApiResult};
use crate::extract::{Path, named_project, parse};

pub fn router() -> Router<App> {
    Router::new()
        .route("/api/public/projects", get(projects))
        .route("/api/public/scores", post(batches::scores).fallback(lacking))
        .route("/api/public/ingestion", post(batches::ingestion))
        .route("/api/public/{*rest}", any(lacking))
        .route("/project/{project}/traces/{trace_id}", get(trace_page))
}

/// For `auth_check`, and for `get_trace_url`, which puts the id into a path as it is.
async fn projects(headers: HeaderMap, uri: Uri) -> ApiResult<Json<Value>> {
    let project = named_project(&headers, &uri)?.unwrap_or_default();
    let organization = json!({"id": "mcpd", "name": "mcpd"});
    let id = encoded(project.as_str());
    Ok(Json(json!({"data": [{"id": id, "name": project, "organization": organization, "metadata": {}}]})))
}

/// Where `get_trace_url` points. The redirect is relative, so that it keeps a proxy's prefix.
async fn trace_page(Path((project, trace_id)): Path<(String, String)>) -> ApiResult<Redirect> {
    let trace_id: TraceId = parse("trace_id", &trace_id)?;
    Ok(Redirect::temporary(&format!("../../../traces/{trace_id}?project={}", encoded(&project))))
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// 404, since the SDK would retry a 501.
async fn lacking(State(app): State<App>, headers: HeaderMap, uri: Uri, body: Body) -> ApiError {
    // A client that is still sending would see a reset instead of the answer.
    drop(app.budget.read(&headers, body).await);
    let mut segments = uri.path().split('/').skip(3).skip_while(|segment| matches!(*segment, "v2" | "v3"));
    ApiError::not_found(match segments.next().unwrap_or_default() {
        "media" => "mcpd has no media store, so the span keeps only a reference; set \
                    LANGFUSE_MEDIA_UPLOAD_ENABLED=false to keep media inside spans"
            .to_owned(),
        "prompts" => "mcpd does not manage prompts; keep them in your code, or give get_prompt a fallback".to_owned(),
        name if name.starts_with("dataset") => "mcpd has no datasets; keep their items in your own files".to_owned(),
        _ => format!(
            "mcpd takes Langfuse's spans and scores, but does not serve {}; read them under /api/v1",
            excerpt(uri.path(), 100)
        ),
    })
}
