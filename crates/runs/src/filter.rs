//! The fields of the filter language on a list of runs.

use mcpd_model::{RunId, RunStatus, TraceId};
use mcpd_telemetry::filter::{self, Fault, Filter, Given, Mistake, Op, Pattern, Quantity, Vocabulary};
use mcpd_telemetry::words::Needle;

use crate::state::Pause;

pub type RunFilter = Filter<RunTerm>;

#[derive(Debug, Clone, PartialEq)]
pub enum RunTerm {
    /// In the workflow's name, the run's input or its error.
    Words(Needle),
    Text(RunField, Pattern),
    Status(RunStatus),
    /// The lowest and the highest id with a prefix.
    Ids(RunId, RunId),
    TraceIds(TraceId, TraceId),
    Parent(RunId, RunId),
    /// Duration, cost or tokens.
    Number(Quantity, Op, i64),
    /// Its own, and not one that it has from a run above.
    Paused(Pause),
    HasParent,
    HasUnpriced,
    /// A step of it waits for a person.
    HasAsk,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RunField {
    Workflow,
    Version,
    /// A step that the run is at: one that is open, or that failed it.
    Step,
    User,
    Session,
    Tag,
    Schedule,
}

const FIELDS: [&str; 16] = [
    "schedule", "reason", "workflow", "version", "status", "step", "user", "session", "tag", "cost", "tokens",
    "duration", "run", "trace", "parent", "has",
];

pub fn parse(text: &str) -> Result<RunFilter, Mistake> {
    filter::parse_as(text)
}

impl Vocabulary for RunTerm {
    fn words(needle: Needle) -> Self {
        Self::Words(needle)
    }

    fn term(field: &str, given: &Given) -> Result<Self, Fault> {
        let text = |field| given.pattern().map(|pattern| Self::Text(field, pattern));
        let number = |quantity, amount| Self::Number(quantity, given.op(), amount);
        let term = match field {
            "workflow" | "name" => text(RunField::Workflow),
            "version" => text(RunField::Version),
            "step" | "step_id" => text(RunField::Step),
            "user" | "user_id" => text(RunField::User),
            "session" | "session_id" => text(RunField::Session),
            "tag" | "tags" => text(RunField::Tag),
            "schedule" | "schedule_id" => text(RunField::Schedule),
            "reason" => given
                .word(&[Pause::BudgetExceeded, Pause::UnpricedModel, Pause::Requested], Pause::reason)
                .map(Self::Paused),
            "status" => given.word(RunStatus::ALL, RunStatus::as_str).map(Self::Status),
            "run" | "run_id" => given.ids().map(|(lowest, highest)| Self::Ids(lowest, highest)),
            "parent" => given.ids().map(|(lowest, highest)| Self::Parent(lowest, highest)),
            "trace" => given.ids().map(|(lowest, highest)| Self::TraceIds(lowest, highest)),
            "cost" => given.dollars().map(|amount| number(Quantity::Cost, amount.0)),
            "tokens" => given.count().map(|count| number(Quantity::Tokens, count)),
            "duration" => given.nanos().map(|nanos| number(Quantity::Duration, nanos)),
            "has" => given.word(&["parent", "unpriced", "ask"], |name| name).map(|name| match name {
                "parent" => Self::HasParent,
                "unpriced" => Self::HasUnpriced,
                _ => Self::HasAsk,
            }),
            _ => {
                let advice = match filter::nearest(field, FIELDS) {
                    Some(near) => format!("did you mean {near:?}?"),
                    None => format!("the fields of a run are {}", FIELDS.join(", ")),
                };
                return Err(Fault::Field(format!("unknown field {:?}; {advice}", mcpd_model::excerpt(field, 60))));
            }
        };
        term.map_err(Fault::Value)
    }
}
