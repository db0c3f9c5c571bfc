//! The routes under `/api/v1`, and the OpenAPI document that is generated from them.

mod alerts;
mod analytics;
mod clock;
mod export;
mod ingest;
mod keys;
mod leases;
mod lists;
mod prices;
mod runs;
mod schedules;
mod selection;
mod sessions;
mod tail;
mod traces;
mod upkeep;
mod workflows;

use axum::routing::{get, post};
use axum::{Json, Router};
use mcpd_model::ErrorBody;
use utoipa::OpenApi;
use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Ref, Required, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::extract::PROJECT_HEADER;

#[derive(OpenApi)]
#[openapi(
    info(title = "mcpd", description = "What AI agents did, and what it cost."),
    components(schemas(ErrorBody, mcpd_model::Dimension))
)]
struct Document;

fn routes() -> OpenApiRouter<App> {
    let api = OpenApiRouter::new()
        .routes(routes!(ingest::ingest))
        .routes(routes!(traces::get_trace))
        .routes(routes!(traces::get_span))
        .routes(routes!(lists::list_traces))
        .routes(routes!(lists::list_spans))
        .routes(routes!(lists::list_logs))
        .routes(routes!(lists::list_metrics))
        .routes(routes!(lists::list_scores))
        .routes(routes!(lists::list_feedback))
        .routes(routes!(lists::list_projects))
        .routes(routes!(sessions::list_sessions))
        .routes(routes!(sessions::get_session))
        .routes(routes!(sessions::list_users))
        .routes(routes!(analytics::summary))
        .routes(routes!(analytics::timeseries))
        .routes(routes!(analytics::compare))
        .routes(routes!(analytics::list_errors))
        .routes(routes!(analytics::list_facets))
        .routes(routes!(tail::tail))
        .routes(routes!(export::export))
        .routes(routes!(prices::list_prices))
        .routes(routes!(prices::reprice))
        .routes(routes!(prices::get_price, prices::set_price, prices::delete_price))
        .routes(routes!(workflows::list_workflows))
        .routes(routes!(workflows::get_workflow, workflows::register_workflow))
        .routes(routes!(workflows::list_workers))
        .routes(routes!(runs::list_runs, runs::start_run))
        .routes(routes!(runs::get_run))
        .routes(routes!(runs::get_history))
        .routes(routes!(runs::get_step))
        .routes(routes!(runs::cancel_run))
        .routes(routes!(runs::pause_run))
        .routes(routes!(runs::resume_run))
        .routes(routes!(runs::retry_run))
        .routes(routes!(runs::resolve_step))
        .routes(routes!(runs::publish_event))
        .routes(routes!(runs::fork_run))
        .routes(routes!(runs::compare_runs))
        .routes(routes!(runs::act_in_bulk))
        .routes(routes!(schedules::list_schedules))
        .routes(routes!(schedules::get_schedule, schedules::set_schedule, schedules::delete_schedule))
        .routes(routes!(schedules::pause_schedule))
        .routes(routes!(schedules::resume_schedule))
        .routes(routes!(leases::save_checkpoint))
        .routes(routes!(leases::poll))
        .routes(routes!(leases::heartbeat))
        .routes(routes!(leases::complete))
        .routes(routes!(leases::fail))
        .routes(routes!(leases::release))
        .routes(routes!(keys::get_identity))
        .routes(routes!(keys::list_keys, keys::create_key))
        .routes(routes!(keys::revoke_key))
        .merge(alerts::routes())
        .merge(upkeep::routes())
        // A session's id or a model's name may hold a slash, which people type unescaped.
        .route("/sessions/{session_id}/{*rest}", get(sessions::get_session))
        .route("/prices/{model}/{*rest}", get(prices::get_price).put(prices::set_price).delete(prices::delete_price));
    OpenApiRouter::with_openapi(Document::openapi()).nest("/api/v1", api)
}

pub fn router() -> Router<App> {
    Router::from(routes())
        .route("/api/v1/sign-in", post(keys::sign_in).delete(keys::sign_out))
        .route("/api/v1/clock/advance", post(clock::advance))
        .route("/api/v1/openapi.json", get(async || Json(openapi())))
        .route("/api/v1/workflow.schema.json", get(async || Json(mcpd_runs::definition::json_schema())))
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document = routes().into_openapi();
    document.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    document.security = Some(vec![SecurityRequirement::new("key", [""; 0]), SecurityRequirement::default()]);
    let project = ParameterBuilder::new()
        .name(PROJECT_HEADER)
        .parameter_in(ParameterIn::Header)
        .required(Required::False)
        .description(Some(
            "The project. Without it, the query parameter `project`, else the key's own, else `default`.",
        ))
        .schema(Some(Ref::from_schema_name("ProjectName")))
        .build();
    let error = ResponseBuilder::new()
        .description("An error. A 429 or 503 comes with `Retry-After`, and the same request may then succeed.")
        .content("application/json", Content::new(Some(Ref::from_schema_name("ErrorBody"))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.put, &mut path.post, &mut path.delete].into_iter().flatten() {
            operation.parameters.get_or_insert_default().push(project.clone().into());
            operation.responses.responses.insert("default".to_owned(), error.clone().into());
        }
    }
    document
}
