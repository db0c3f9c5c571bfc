//! The clock that a test moves. It is no part of the OpenAPI document, since only a throwaway daemon offers it.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::app::App;
use crate::error::{ApiError, ApiResult};
use crate::extract::JsonBody;

const MAX_MS: u64 = 3_660 * 86_400_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Advance {
    ms: u64,
}

pub async fn advance(State(app): State<App>, JsonBody(Advance { ms }): JsonBody<Advance>) -> ApiResult<Json<Value>> {
    if !app.options.test_clock {
        return Err(ApiError::new(StatusCode::NOT_FOUND, "the clock moves only in a daemon started with --test-clock"));
    }
    if ms > MAX_MS {
        return Err(ApiError::invalid("ms", format!("expected at most {MAX_MS}, which is ten years, got {ms}")));
    }
    let now = app.runs.skip_time(ms.cast_signed() * 1_000_000).await?;
    app.runs.send_spans(&app.telemetry).await?;
    Ok(Json(json!({"now": now})))
}
