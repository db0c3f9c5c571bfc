//! Alerts.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use mcpd_model::{AlertDelivery, AlertRule, NewAlertRule, Page};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::workflows::ByNameParams;
use crate::app::App;
use crate::error::ApiResult;
use crate::extract::{JsonBody, NoParams, Path, Scoped};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_alerts))
        .routes(routes!(get_alert, set_alert, delete_alert))
        .routes(routes!(pause_alert))
        .routes(routes!(resume_alert))
        .routes(routes!(test_alert))
        .routes(routes!(list_alert_deliveries))
}

/// List alert rules
#[utoipa::path(
    get,
    path = "/alerts",
    params(ByNameParams),
    responses((status = OK, description = "One page, by id", body = Page<AlertRule>))
)]
async fn list_alerts(
    State(app): State<App>,
    Scoped(project, params): Scoped<ByNameParams>,
) -> ApiResult<Json<Page<AlertRule>>> {
    let (after, limit) = params.page()?;
    Ok(Json(app.alerts.rules(project, after, limit).await?))
}

/// Read an alert rule
#[utoipa::path(
    get,
    path = "/alerts/{alert_id}",
    params(("alert_id" = String, Path)),
    responses((status = OK, description = "The rule", body = AlertRule))
)]
async fn get_alert(
    State(app): State<App>,
    Path(id): Path<String>,
    Scoped(project, _): Scoped,
) -> ApiResult<Json<AlertRule>> {
    Ok(Json(app.alerts.rule(project, id).await?))
}

/// Make or replace an alert rule
#[utoipa::path(
    put,
    path = "/alerts/{alert_id}",
    params(("alert_id" = String, Path)),
    request_body = NewAlertRule,
    responses((status = OK, description = "The rule, with its signing secret if this made one", body = AlertRule))
)]
async fn set_alert(
    State(app): State<App>,
    Path(id): Path<String>,
    Scoped(project, _): Scoped,
    JsonBody(rule): JsonBody<NewAlertRule>,
) -> ApiResult<Json<AlertRule>> {
    Ok(Json(app.alerts.set_rule(project, id, rule).await?))
}

/// Delete an alert rule
#[utoipa::path(
    delete,
    path = "/alerts/{alert_id}",
    params(("alert_id" = String, Path)),
    responses((status = NO_CONTENT, description = "It is gone, with its deliveries"))
)]
async fn delete_alert(
    State(app): State<App>,
    Path(id): Path<String>,
    Scoped(project, _): Scoped,
) -> ApiResult<StatusCode> {
    app.alerts.delete_rule(project, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

macro_rules! pausing {
    ($(#[$doc:meta])* $handler:ident, $path:literal, $paused:literal) => {
        $(#[$doc])*
        #[utoipa::path(
            post,
            path = $path,
            params(("alert_id" = String, Path)),
            responses((status = OK, description = "The rule", body = AlertRule))
        )]
        async fn $handler(
            State(app): State<App>,
            Path(id): Path<String>,
            Scoped(project, _): Scoped,
            _: JsonBody<NoParams>,
        ) -> ApiResult<Json<AlertRule>> {
            Ok(Json(app.alerts.pause_rule(project, id, $paused).await?))
        }
    };
}

pausing! {
    /// Pause an alert rule
    pause_alert, "/alerts/{alert_id}/pause", true
}
pausing! {
    /// Resume an alert rule from now on
    resume_alert, "/alerts/{alert_id}/resume", false
}

/// Send a test webhook
///
/// It is tried once, and the reply waits for the outcome.
#[utoipa::path(
    post,
    path = "/alerts/{alert_id}/test",
    params(("alert_id" = String, Path)),
    responses((status = OK, description = "The delivery, which may have failed", body = AlertDelivery))
)]
async fn test_alert(
    State(app): State<App>,
    Path(id): Path<String>,
    Scoped(project, _): Scoped,
    _: JsonBody<NoParams>,
) -> ApiResult<Json<AlertDelivery>> {
    Ok(Json(app.alerts.test(project, id).await?))
}

/// List an alert rule's deliveries
#[utoipa::path(
    get,
    path = "/alerts/{alert_id}/deliveries",
    params(("alert_id" = String, Path), ByNameParams),
    responses((status = OK, description = "One page, newest first", body = Page<AlertDelivery>))
)]
async fn list_alert_deliveries(
    State(app): State<App>,
    Path(id): Path<String>,
    Scoped(project, params): Scoped<ByNameParams>,
) -> ApiResult<Json<Page<AlertDelivery>>> {
    let (after, limit) = params.page()?;
    Ok(Json(app.alerts.deliveries(project, id, after, limit).await?))
}
