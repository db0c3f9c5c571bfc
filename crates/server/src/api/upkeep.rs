//! Erasure and retention.

use axum::extract::State;
use axum::routing::delete;
use axum::{Extension, Json};
use mcpd_access::Caller;
use mcpd_model::{Erased, ProjectName, Retention, TraceId};
use mcpd_telemetry::store::Owner;
use mcpd_upkeep::Subject;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::error::{ApiError, ApiResult};
use crate::extract::{JsonBody, Path, Scoped, parse};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(erase_user))
        .routes(routes!(erase_session))
        .routes(routes!(erase_trace))
        .routes(routes!(erase_project))
        .routes(routes!(get_retention, set_retention))
        // An id or a name may hold a slash, which people type unescaped.
        .route("/users/{user_id}/{*rest}", delete(erase_user))
        .route("/sessions/{session_id}/{*rest}", delete(erase_session))
        .route("/projects/{name}/{*rest}", delete(erase_project))
}

/// Erase a user
///
/// Their runs are cancelled and erased, and so is every trace in which a span names them. It is safe to repeat.
#[utoipa::path(
    delete,
    path = "/users/{user_id}",
    params(("user_id" = String, Path)),
    responses((status = OK, description = "What went. It is gone from the files", body = Erased))
)]
async fn erase_user(
    State(app): State<App>,
    Path(segments): Path<Vec<String>>,
    Scoped(project, _): Scoped,
) -> ApiResult<Json<Erased>> {
    Ok(Json(app.upkeep.erase(project, Subject::Owner(Owner::User(segments.join("/")))).await?))
}

/// Erase a session
///
/// Its runs are cancelled and erased, and so is every trace in which a span names it. It is safe to repeat.
#[utoipa::path(
    delete,
    path = "/sessions/{session_id}",
    params(("session_id" = String, Path)),
    responses((status = OK, description = "What went. It is gone from the files", body = Erased))
)]
async fn erase_session(
    State(app): State<App>,
    Path(segments): Path<Vec<String>>,
    Scoped(project, _): Scoped,
) -> ApiResult<Json<Erased>> {
    Ok(Json(app.upkeep.erase(project, Subject::Owner(Owner::Session(segments.join("/")))).await?))
}

/// Erase a trace
///
/// If it is a run's, that run is cancelled and erased with its children. It is safe to repeat.
#[utoipa::path(
    delete,
    path = "/traces/{trace_id}",
    params(("trace_id" = TraceId, Path)),
    responses((status = OK, description = "What went. It is gone from the files", body = Erased))
)]
async fn erase_trace(
    State(app): State<App>,
    Path(trace_id): Path<String>,
    Scoped(project, _): Scoped,
) -> ApiResult<Json<Erased>> {
    Ok(Json(app.upkeep.erase(project, Subject::Trace(parse("trace_id", &trace_id)?)).await?))
}

/// Erase a project
///
/// The one that the path names, with its telemetry, runs, workflows, schedules, events, prices, alerts and retention.
#[utoipa::path(
    delete,
    path = "/projects/{name}",
    params(("name" = ProjectName, Path)),
    responses((status = OK, description = "What went. It is gone from the files", body = Erased))
)]
async fn erase_project(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(segments): Path<Vec<String>>,
    _: Scoped,
) -> ApiResult<Json<Erased>> {
    let project: ProjectName = parse("name", &segments.join("/"))?;
    if !caller.reaches(&project) {
        return Err(ApiError::wrong_project(&project));
    }
    app.alerts.erase_project(project.clone()).await?;
    Ok(Json(app.upkeep.erase(project, Subject::Project).await?))
}

/// Read how long the project keeps its data
#[utoipa::path(get, path = "/retention", responses((status = OK, description = "The limits", body = Retention)))]
async fn get_retention(State(app): State<App>, Scoped(project, _): Scoped) -> ApiResult<Json<Retention>> {
    Ok(Json(app.upkeep.retention(&project).await?))
}

/// Set how long the project keeps its data
///
/// It replaces both limits. What is older goes in the background, but never an unfinished run or its trace.
#[utoipa::path(
    put,
    path = "/retention",
    request_body = Retention,
    responses((status = OK, description = "The limits as stored", body = Retention))
)]
async fn set_retention(
    State(app): State<App>,
    Scoped(project, _): Scoped,
    JsonBody(retention): JsonBody<Retention>,
) -> ApiResult<Json<Retention>> {
    app.upkeep.set_retention(project, retention).await?;
    Ok(Json(retention))
}
