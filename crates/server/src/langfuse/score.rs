//! A Langfuse score as a score or as feedback.

use mcpd_model::{Feedback, FeedbackKind, Json, Score, Timestamp, excerpt};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LangfuseScore {
    pub id: Option<String>,
    pub timestamp: Option<Timestamp>,
    trace_id: Option<String>,
    observation_id: Option<String>,
    name: String,
    value: Json,
    data_type: Option<String>,
    comment: Option<String>,
    metadata: Option<Json>,
}

pub enum Record {
    Score(Score),
    Feedback(Feedback),
}

/// Feedback has no field for a name.
#[derive(Serialize)]
struct FeedbackMetadata {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

impl LangfuseScore {
    /// A score needs a scale, and Langfuse sends none. So only what fits 0 to 1 is taken for one.
    pub fn into_record(self) -> Result<Record, String> {
        let Self { id, timestamp: time, trace_id, observation_id, name, value, data_type, comment, metadata } = self;
        let trace_id =
            trace_id.ok_or("traceId: mcpd keeps scores of traces and spans, not of sessions or dataset runs")?;
        let trace_id = trace_id.parse().map_err(|cause| format!("traceId: {cause}"))?;
        let span_id = observation_id.filter(|id| !id.is_empty()).map(|id| id.parse()).transpose();
        let span_id = span_id.map_err(|cause| format!("observationId: {cause}"))?;
        let unexpected = |expected| Err(format!("value: expected {expected}, got {}", excerpt(value.text(), 40)));
        let number = value.read::<bool>().map(f64::from).or_else(|| value.read());
        let kind = match (data_type.as_deref(), number) {
            (Some("BOOLEAN"), _) if number != Some(0.0) && number != Some(1.0) => return unexpected("0 or 1"),
            (None | Some("BOOLEAN" | "NUMERIC"), Some(value @ 0.0..=1.0)) => {
                let (scorer_id, reason, min, max) = (name, comment, 0.0, 1.0);
                let score =
                    Score { id, time, trace_id, span_id, scorer_id, value, min, max, reason, version: None, metadata };
                return Ok(Record::Score(score));
            }
            (Some("NUMERIC"), None) => return unexpected("a number"),
            (None | Some("NUMERIC"), Some(_)) => FeedbackKind::Rating,
            (Some("CORRECTION"), _) => FeedbackKind::Correction,
            _ => FeedbackKind::Comment,
        };
        Ok(Record::Feedback(Feedback {
            id,
            time,
            trace_id,
            span_id,
            kind,
            value,
            comment,
            author_id: None,
            author_type: None,
            metadata: Some(Json::of(&FeedbackMetadata { name, metadata })),
        }))
    }
}
