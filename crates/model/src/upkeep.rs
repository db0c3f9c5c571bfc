//! Retention and erasure.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How long a project keeps its data. What has no limit is kept for ever.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    /// From the end of a trace, or the time of a log or metric that is in none.
    pub telemetry_ms: Option<u64>,
    /// From when a run finished.
    pub runs_ms: Option<u64>,
}

/// How much an erasure removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Erased {
    pub traces: u64,
    pub spans: u64,
    pub logs: u64,
    pub metrics: u64,
    pub scores: u64,
    pub feedback: u64,
    /// With child runs.
    pub runs: u64,
}

impl std::ops::AddAssign for Erased {
    fn add_assign(&mut self, other: Self) {
        self.traces += other.traces;
        self.spans += other.spans;
        self.logs += other.logs;
        self.metrics += other.metrics;
        self.scores += other.scores;
        self.feedback += other.feedback;
        self.runs += other.runs;
    }
}
