//! Durable runs, as those who start and steer them see them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::wire::{nullable, word_enum};
use crate::{Json, Resource, RunId, Timestamp, TraceId, Usage, Usd};

word_enum! {
    #[derive(Default)]
    pub enum RunStatus {
        #[default]
        Running = 0,
        Waiting = 1,
        Paused = 2,
        NeedsAttention = 3,
        Completed = 4,
        Failed = 5,
        Cancelled = 6,
    }
}

impl RunStatus {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

word_enum! {
    #[derive(Default)]
    pub enum StepStatus {
        #[default]
        Pending = 0,
        Ready = 1,
        Running = 2,
        Waiting = 3,
        OutcomeUnknown = 4,
        Skipped = 5,
        Completed = 6,
        Failed = 7,
        Cancelled = 8,
    }
}

word_enum! {
    #[derive(Default)]
    pub enum StepType {
        #[default]
        Step,
        Agent,
        WaitFor,
        Sleep,
        Parallel,
        Map,
        Loop,
        Workflow,
    }
}

word_enum! {
    /// `retryable` and `timeout` use the step's retry budget.
    #[derive(Default)]
    pub enum ErrorClass {
        Retryable,
        Timeout,
        #[default]
        Permanent,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepError {
    pub message: String,
    #[serde(default, deserialize_with = "nullable")]
    pub class: ErrorClass,
    /// The exception's type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
    /// On a run's error, the step that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(read_only)]
    pub step_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(read_only)]
    pub path: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StartRun {
    pub workflow: String,
    pub input: Option<Json>,
    /// Without it, the newest version that a live worker polls with, else the one registered last.
    pub version: Option<String>,
    pub session_id: Option<String>,
    pub user_id: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    pub tags: Vec<String>,
    /// The run's trace links to this span. A malformed one is ignored.
    pub traceparent: Option<String>,
    /// A higher one is leased first. 0 unless set.
    pub priority: Option<i32>,
    /// Each limit that is set replaces the definition's.
    pub budget: Option<Budget>,
    /// For the run's spans.
    pub resource: Option<Resource>,
    /// False keeps the run's inputs and outputs out of its spans and of search.
    pub capture_payloads: Option<bool>,
}

/// What a run may spend, with its children. Past it, the run is paused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub max_cost: Option<Usd>,
    /// In and out together.
    pub max_tokens: Option<u64>,
}

impl Budget {
    pub fn or(self, other: Self) -> Self {
        Self { max_cost: self.max_cost.or(other.max_cost), max_tokens: self.max_tokens.or(other.max_tokens) }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    /// Each limit that is set replaces the run's. It is for all that the run spends, not for what is left.
    pub budget: Option<Budget>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Fork {
    /// A step's id, or an instance's path. Without it, nothing is reused.
    pub from_step: Option<String>,
    /// Without it, the same.
    pub input: Option<Json>,
    /// `latest` for the one that a new run would take. Without it, the same.
    pub version: Option<String>,
    /// Each limit that is set replaces that of the run which is forked.
    pub budget: Option<Budget>,
}

/// Two runs side by side. They come without their steps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunComparison {
    pub a: Run,
    pub b: Run,
    pub steps: Vec<StepComparison>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepComparison {
    pub path: String,
    /// Null if that run has no such step.
    pub a: Option<RunStep>,
    pub b: Option<RunStep>,
    /// Both have the same status and the same JSON.
    pub same_output: bool,
}

word_enum! {
    pub enum BulkAction {
        Retry,
        Cancel,
        Resume,
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Bulk {
    pub action: BulkAction,
    /// As on the list of runs. The empty string matches all.
    pub q: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Only counts.
    #[serde(default, deserialize_with = "nullable")]
    pub dry_run: bool,
    /// For `resume`.
    pub budget: Option<Budget>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BulkReply {
    /// The runs that match, and that the action is for.
    pub count: u64,
    /// Those of them that it was done to. 0 in a dry run.
    pub changed: u64,
    /// Why it was not done, for the first 20 of the rest.
    pub refusals: Vec<String>,
}

/// In a list, a run comes without `input`, `output` and `steps`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub run_id: RunId,
    pub workflow: String,
    pub version: String,
    pub status: RunStatus,
    /// Why the run is not going on: a code, then for most a colon and a sentence.
    pub status_reason: Option<String>,
    pub input: Option<Json>,
    pub output: Option<Json>,
    pub error: Option<StepError>,
    /// A child run shares its parent's.
    pub trace_id: TraceId,
    pub parent_run_id: Option<RunId>,
    /// The run that this is a fork of.
    pub forked_from: Option<RunId>,
    /// Its latest hundred forks.
    pub forks: Vec<RunId>,
    pub schedule_id: Option<String>,
    /// The schedule's tick.
    pub scheduled_for: Option<Timestamp>,
    pub priority: i32,
    pub budget: Option<Budget>,
    pub session_id: Option<String>,
    pub user_id: Option<String>,
    pub tags: Vec<String>,
    /// With that of its child runs, as is the cost.
    pub usage: Usage,
    /// The sum of the priced calls. Null when there are only unpriced ones.
    pub total_cost: Option<Usd>,
    pub unpriced_count: u64,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// In the order of the definition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<RunStep>>,
}

/// One instance of a step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunStep {
    pub step_id: String,
    /// Its id, with the indexes of the maps and loops around it.
    pub path: String,
    #[serde(rename = "type")]
    pub step_type: StepType,
    /// How many blocks are around it.
    pub depth: usize,
    pub status: StepStatus,
    /// What it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    pub attempts: u32,
    /// Only when the step is read alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Json>,
    pub output: Option<Json>,
    /// The outputs before it came to 32 MiB. Read the step alone for its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output_omitted: bool,
    /// Of the latest attempt.
    pub error: Option<StepError>,
    /// The last one seen.
    pub model: Option<String>,
    /// Of all its attempts.
    pub usage: Usage,
    pub total_cost: Option<Usd>,
    pub unpriced_count: u64,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub duration_ns: Option<i64>,
    /// A fork took it over, at no cost.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    /// Its compensation has undone it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compensated: bool,
    /// For a compensation, the path of the step that it undoes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compensates: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_run_id: Option<RunId>,
}

word_enum! {
    #[derive(Default)]
    pub enum WaitReason {
        OutcomeUnknown,
        CompensationFailed,
        NoWorker,
        ConcurrencyLimit,
        RateLimit,
        Event,
        Backoff,
        Sleep,
        #[default]
        ChildRun,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Waiting {
    pub reason: WaitReason,
    /// The same as a sentence.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// `{title, details}`, when a person is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<Json>,
}

word_enum! {
    #[derive(Default)]
    pub enum HistoryType {
        #[default]
        RunStarted,
        RunPaused,
        RunResumed,
        RunRetried,
        RunForked,
        RunCompleted,
        RunFailed,
        RunCancelled,
        StepReady,
        StepLeased,
        StepWaiting,
        StepRetrying,
        StepSkipped,
        StepCompleted,
        StepFailed,
        StepCancelled,
        StepOutcomeUnknown,
        StepResolved,
        StepCompensated,
        CheckpointSaved,
        LeaseLost,
        LeaseReleased,
        EventReceived,
        ChildStarted,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HistoryEntry {
    /// From 1, without a gap.
    pub seq: u64,
    pub time: Timestamp,
    #[serde(rename = "type")]
    pub entry_type: HistoryType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<StepError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// When a sleep, a wait or a backoff ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_run_id: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fork_run_id: Option<RunId>,
    /// A checkpoint's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The key behind it: its id, after its name if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// Oldest first. Pass the last `seq` as `after` for more.
    pub items: Vec<HistoryEntry>,
    /// The run has finished, and nothing follows these items.
    pub finished: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PublishEvent {
    pub name: String,
    /// A string or a number. `41` and `"41"` are the same key.
    pub key: Option<Json>,
    pub payload: Option<Json>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventReply {
    pub woke: Vec<RunId>,
}

word_enum! {
    pub enum ResolveAction {
        Complete,
        Retry,
        Fail,
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    pub action: ResolveAction,
    /// For `complete`.
    pub output: Option<Json>,
}

/// In a list, a workflow comes without its `definition`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Workflow {
    pub name: String,
    /// Unless another was asked for, the one that a new run would take.
    pub version: String,
    /// Newest first.
    pub versions: Vec<WorkflowVersion>,
    /// With defaults filled in and keys sorted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Json>,
    /// The steps of `version` that no live worker serves.
    pub unserved_steps: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkflowVersion {
    pub version: String,
    pub created_at: Timestamp,
    /// When it was last registered.
    pub registered_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Registered {
    pub name: String,
    pub version: String,
}
