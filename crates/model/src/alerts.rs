//! Rules that post a webhook, and what they have sent.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::wire::{nullable, word_enum};
use crate::{ProjectName, RunId, Timestamp, TraceId, Usd};

word_enum! {
    /// What a rule's filter is on.
    pub enum AlertSource {
        Traces,
        Runs,
    }
}

word_enum! {
    /// Of the traces or runs in a window: how many they are, their cost in dollars, or the share of them that failed.
    pub enum AlertMeasure {
        Count,
        Cost,
        ErrorRate,
    }
}

word_enum! {
    /// JSON that is signed as Standard Webhooks describes, or a message for an incoming webhook of Slack.
    #[derive(Default)]
    pub enum AlertFormat {
        #[default]
        Standard,
        Slack,
    }
}

word_enum! {
    pub enum AlertEventType {
        Matched,
        Crossed,
        Cleared,
        Test,
    }
}

word_enum! {
    pub enum AlertDeliveryStatus {
        Pending,
        Delivered,
        Failed,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AlertThreshold {
    pub measure: AlertMeasure,
    /// It is crossed when the measure is greater. An error rate goes from 0 to 1.
    pub above: f64,
    /// How far back to look.
    pub window_ms: u64,
    /// With fewer traces or runs in the window, it is not crossed.
    pub min_count: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAlertRule {
    pub source: AlertSource,
    /// A filter, as on the list of traces or of runs. Without it, all match.
    pub q: Option<String>,
    /// Without it, the rule fires for each trace or run that comes to match.
    pub threshold: Option<AlertThreshold>,
    /// Where to post. A new rule needs it, and one that is replaced keeps its own without it.
    pub url: Option<String>,
    /// Without it, `standard`, or what a rule that is replaced had.
    pub format: Option<AlertFormat>,
    /// The least time between two webhooks, a minute unless set. What matches meanwhile goes into the next.
    pub cooldown_ms: Option<u64>,
    /// Without it, a rule that is replaced stays as it was.
    pub paused: Option<bool>,
    /// Makes a new signing secret in place of the old.
    #[serde(default, deserialize_with = "nullable")]
    pub rotate_secret: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AlertRule {
    pub id: String,
    pub source: AlertSource,
    pub q: String,
    pub threshold: Option<AlertThreshold>,
    /// The scheme, host and port of its URL. The rest may be a credential, and is never shown.
    pub receiver: String,
    pub format: AlertFormat,
    pub cooldown_ms: u64,
    pub paused: bool,
    /// Its threshold was crossed and has not cleared.
    pub firing: bool,
    pub last_delivery: Option<AlertDelivery>,
    /// Signs its webhooks. Only the reply that made it has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// What a webhook says. It holds no payload, error text, user id or filter, so an erasure has nothing to remove from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AlertEvent {
    pub project: ProjectName,
    pub alert_id: String,
    pub source: AlertSource,
    /// Into the UI: to the trace or run if there is just one, else to the rule.
    pub link: String,
    /// How many came to match, or are in the threshold's window.
    pub count: u64,
    /// The first ten that came to match.
    pub matches: Vec<AlertMatch>,
    pub threshold: Option<AlertThreshold>,
    /// Of the threshold's measure.
    pub value: Option<f64>,
}

/// A trace or run, as it was when it came to match.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AlertMatch {
    pub trace_id: TraceId,
    /// Only for a rule on runs.
    pub run_id: Option<RunId>,
    /// The trace's, or the run's workflow.
    pub name: String,
    pub status: String,
    pub tokens: u64,
    pub total_cost: Option<Usd>,
    pub link: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AlertDelivery {
    /// The `webhook-id` of each attempt.
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: AlertEventType,
    pub event: AlertEvent,
    pub status: AlertDeliveryStatus,
    pub attempts: u32,
    /// The HTTP status of the last attempt, if it was answered.
    pub response_status: Option<u16>,
    /// Why the last attempt failed.
    pub error: Option<String>,
    pub created_at: Timestamp,
    pub last_attempt_at: Option<Timestamp>,
    /// Only while it is pending.
    pub next_attempt_at: Option<Timestamp>,
}
