//! Lists of traces, of each signal, and of projects.

use axum::extract::State;
use axum::{Extension, Json};
use mcpd_access::Caller;
use mcpd_model::{Feedback, Log, Metric, Page, Project, ProjectName, Score, Span, Trace};
use mcpd_runs::store::RunQuery;
use mcpd_telemetry::query::{ListQuery, Listed, Sort};
use mcpd_telemetry::store::Item;

use super::selection::{run_filter, selecting_params};
use crate::app::App;
use crate::error::ApiResult;
use crate::extract::{self, Scoped, optional};

selecting_params! {
    pub struct ListParams {
        /// `time`, `duration`, `cost`, `tokens`, `size` or `value`, after a `-` for the largest first.
        #[param(default = "-time")]
        sort: Option<String>,
        #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 50)]
        limit: Option<String>,
        /// The `next_cursor` of the page before.
        cursor: Option<String>,
    }
}

impl ListParams {
    pub fn run_query(&self, project: ProjectName) -> ApiResult<RunQuery> {
        Ok(RunQuery {
            project,
            window: extract::window(self.from.as_deref(), self.to.as_deref())?,
            filter: run_filter(self.q.as_deref().unwrap_or_default())?,
            sort: optional("sort", self.sort.as_deref())?.unwrap_or(Sort::NEWEST_FIRST),
            limit: extract::limit(self.limit.as_deref(), ListQuery::DEFAULT_LIMIT, ListQuery::MAX_LIMIT)?,
            after: optional("cursor", self.cursor.as_deref())?,
        })
    }

    pub fn query(&self, project: ProjectName) -> ApiResult<ListQuery> {
        Ok(ListQuery {
            selection: self.selection(project)?,
            sort: optional("sort", self.sort.as_deref())?.unwrap_or(Sort::NEWEST_FIRST),
            limit: extract::limit(self.limit.as_deref(), ListQuery::DEFAULT_LIMIT, ListQuery::MAX_LIMIT)?,
            after: optional("cursor", self.cursor.as_deref())?,
        })
    }
}

macro_rules! list {
    ($(#[$doc:meta])* $handler:ident, $path:literal, $listed:ident, $item:ident) => {
        $(#[$doc])*
        #[utoipa::path(
            get,
            path = $path,
            params(ListParams),
            responses((status = OK, description = "One page", body = Page<$item>))
        )]
        pub async fn $handler(
            State(app): State<App>,
            Scoped(project, params): Scoped<ListParams>,
        ) -> ApiResult<Json<Page<Item>>> {
            let query = params.query(project)?;
            Ok(Json(app.call(move |telemetry| telemetry.store().list(Listed::$listed, &query)).await?.into_page()))
        }
    };
}

list! {
    /// List traces
    list_traces, "/traces", Traces, Trace
}
list! {
    /// List spans, without input, output, attributes and events
    list_spans, "/spans", Spans, Span
}
list! {
    /// List logs
    list_logs, "/logs", Logs, Log
}
list! {
    /// List metric points
    list_metrics, "/metrics", Metrics, Metric
}
list! {
    /// List scores
    list_scores, "/scores", Scores, Score
}
list! {
    /// List feedback
    list_feedback, "/feedback", Feedback, Feedback
}

/// List projects
#[utoipa::path(get, path = "/projects", responses((status = OK, description = "Those that the key reaches", body = Page<Project>)))]
pub async fn list_projects(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    _: Scoped,
) -> ApiResult<Json<Page<Project>>> {
    let mut projects = app.call(|telemetry| telemetry.store().projects()).await?;
    let mut with_workflows = app.read_runs(|runs| runs.stored.projects()).await?;
    with_workflows.retain(|project| projects.iter().all(|known| known.name != project.name));
    projects.extend(with_workflows);
    projects.retain(|project| caller.reaches(&project.name));
    projects.sort_by_key(|project| std::cmp::Reverse(project.created_at));
    Ok(Json(Page::whole(projects)))
}
