//! The two routes that take scores, each with the reply that its SDKs expect. A bad score is refused alone.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use mcpd_model::json::mend_surrogates;
use mcpd_model::{Limits, Signal, Timestamp};
use mcpd_telemetry::ingest::{Parsed, Preparer, parse_object};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::score::{LangfuseScore, Record};
use crate::app::App;
use crate::error::{ApiError, ApiResult};
use crate::extract::named_project;

/// Bounds the reply. The SDKs send far fewer.
const MAX_ITEMS: usize = 10_000;

/// The id that the reply gives an item, and what the item holds or why it is refused.
type Item<T> = (Option<String>, Result<T, String>);
type Items = Vec<Item<LangfuseScore>>;

/// From version 5 of the Python SDK: a list of scores.
pub async fn scores(State(app): State<App>, request: Request) -> ApiResult<(StatusCode, Json<Value>)> {
    let outcomes = store(&app, request, |body, limits| {
        let text = std::str::from_utf8(body).map_err(|cause| ApiError::invalid("the body is not UTF-8", cause))?;
        let text = mend_surrogates(text);
        let list =
            serde_json::from_str(&text).map_err(|cause| ApiError::invalid("expected a list of scores", cause))?;
        read_each(list, |raw| (None, read(raw, limits)))
    });
    let outcomes = outcomes.await?;
    let error = |(index, (_, outcome)): (usize, &Item<()>)| {
        outcome.as_ref().err().map(|cause| json!({"message": format!("score {index}: {cause}")}))
    };
    let errors: Vec<_> = outcomes.iter().enumerate().filter_map(error).collect();
    if errors.is_empty() {
        return Ok((StatusCode::ACCEPTED, Json(json!({"message": "Accepted"}))));
    }
    let reply = json!({"accepted": outcomes.len() - errors.len(), "rejected": errors.len(), "errors": errors});
    Ok((StatusCode::MULTI_STATUS, Json(reply)))
}

/// From earlier versions: a batch of events, of which some are scores.
pub async fn ingestion(State(app): State<App>, request: Request) -> ApiResult<(StatusCode, Json<Value>)> {
    #[derive(Deserialize)]
    struct Events {
        batch: Vec<Box<RawValue>>,
    }
    let outcomes = store(&app, request, |body, limits| {
        let Events { batch } = parse_object(body)?;
        read_each(batch.iter().map(AsRef::as_ref).collect(), |raw| match read::<Event>(raw, limits) {
            Ok(event) => (Some(event.id.clone()), event.into_score(limits)),
            Err(cause) => (None, Err(cause)),
        })
    });
    let (mut successes, mut errors) = (Vec::new(), Vec::new());
    for (id, outcome) in outcomes.await? {
        match outcome {
            Ok(()) => successes.push(json!({"id": id, "status": 201})),
            Err(message) => errors.push(json!({"id": id.unwrap_or_default(), "status": 400, "message": message})),
        }
    }
    Ok((StatusCode::MULTI_STATUS, Json(json!({"successes": successes, "errors": errors}))))
}

#[derive(Deserialize)]
struct Event {
    id: String,
    r#type: String,
    timestamp: Option<Timestamp>,
    body: Box<RawValue>,
}

impl Event {
    fn into_score(self, limits: &Limits) -> Result<LangfuseScore, String> {
        if self.r#type != "score-create" {
            return Err(
                "type: mcpd takes only score-create here, and spans over OTLP, as SDK 3 and later send them".into()
            );
        }
        let mut score: LangfuseScore = read(&self.body, limits)?;
        // A resent event has the same id, so its score replaces itself.
        (score.id, score.timestamp) = (score.id.or(Some(self.id)), score.timestamp.or(self.timestamp));
        Ok(score)
    }
}

fn read_each(list: Vec<&RawValue>, read_one: impl Fn(&RawValue) -> Item<LangfuseScore>) -> ApiResult<Items> {
    if list.len() > MAX_ITEMS {
        return Err(ApiError::invalid("the batch", format!("expected at most {MAX_ITEMS} items, got {}", list.len())));
    }
    Ok(list.into_iter().map(read_one).collect())
}

fn read<T: DeserializeOwned>(raw: &RawValue, limits: &Limits) -> Result<T, String> {
    limits.check_record_size(raw.get().len())?;
    parse_object(raw.get().as_bytes()).map_err(|error| error.to_string())
}

/// Gives what became of each item, in the order of the request.
async fn store(
    app: &App,
    request: Request,
    read_body: fn(&[u8], &Limits) -> ApiResult<Items>,
) -> ApiResult<Vec<Item<()>>> {
    let (parts, body) = request.into_parts();
    let (bytes, memory) = app.budget.read(&parts.headers, body).await?;
    let project = named_project(&parts.headers, &parts.uri)?.unwrap_or_default();
    let decoding = app.decode(move |telemetry| {
        let (mut records, mut outcomes) = (Parsed::default(), Vec::new());
        let (mut score_places, mut feedback_places) = (Vec::new(), Vec::new());
        for (place, (id, score)) in read_body(&bytes, telemetry.limits())?.into_iter().enumerate() {
            let outcome = score.and_then(LangfuseScore::into_record).map(|record| match record {
                Record::Score(score) => {
                    records.scores.push(Ok(score));
                    score_places.push(place);
                }
                Record::Feedback(feedback) => {
                    records.feedback.push(Ok(feedback));
                    feedback_places.push(place);
                }
            });
            outcomes.push((id, outcome));
        }
        let mut preparer = Preparer::new(project, telemetry.limits());
        preparer.add(records)?;
        Ok((preparer.keyed(None), outcomes, score_places, feedback_places))
    });
    let (prepared, mut outcomes, score_places, feedback_places) = decoding.await?;
    for rejection in app.ingest(vec![prepared], memory).await?.remove(0).rejected {
        let places = if rejection.signal == Signal::Score { &score_places } else { &feedback_places };
        outcomes[places[rejection.index]].1 = Err(rejection.message);
    }
    Ok(outcomes)
}
