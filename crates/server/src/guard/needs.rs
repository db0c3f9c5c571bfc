//! What each route asks of a key. One that is not named here is for admins, so a new route is never left open.

use axum::http::{Method, Uri};
use mcpd_model::KeyRole::{self, Admin, Ingest, Operator, Read, Worker};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    AnyKey,
    Role(KeyRole),
    /// On a key to every project.
    RoleEverywhere(KeyRole),
}

const READABLE: [&str; 19] = [
    "analytics",
    "errors",
    "export",
    "facets",
    "feedback",
    "logs",
    "metrics",
    "prices",
    "projects",
    "runs",
    "schedules",
    "scores",
    "sessions",
    "spans",
    "tail",
    "traces",
    "users",
    "workers",
    "workflows",
];

/// `route` is the pattern that matched.
pub fn of(method: &Method, route: &str) -> Need {
    let is_read = matches!(*method, Method::GET | Method::HEAD);
    let is_delete = *method == Method::DELETE;
    match route.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["api", "v1", "openapi.json" | "workflow.schema.json"] => Need::Nothing,
        // It only redirects to the UI.
        ["project", _, "traces", _] => Need::Nothing,
        ["api", "v1", "sign-in"] if is_delete => Need::Nothing,
        ["api", "v1", "identity" | "sign-in"] => Need::AnyKey,
        ["api", "v1", "ingest"] | ["api", "public", ..] | ["v1", _] | [_, "Export"] => Need::Role(Ingest),
        ["api", "v1", area, ..] if is_read && READABLE.contains(&area) => Need::Role(Read),
        ["mcp"] => Need::Role(Read),
        ["metrics"] => Need::RoleEverywhere(Read),
        ["api", "v1", "leases" | "workflows", ..] if !is_delete => Need::Role(Worker),
        ["api", "v1", "runs" | "events", ..] if !is_delete => Need::Role(Operator),
        ["api", "v1", "schedules", ..] => Need::Role(Operator),
        ["api", "v1", "clock", ..] => Need::RoleEverywhere(Admin),
        _ => Need::Role(Admin),
    }
}

/// To refuse a call on a lease would lose work that is paid for.
pub fn is_metered(route: &str) -> bool {
    !route.starts_with("/api/v1/leases/{")
}

pub fn is_poll(route: &str, uri: &Uri) -> bool {
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    match route {
        "/api/v1/leases/poll" | "/api/v1/tail" => true,
        "/api/v1/runs/{run_id}" | "/api/v1/runs/{run_id}/history" => {
            query.any(|(name, ms)| name == "wait_ms" && ms.parse::<u64>().is_ok_and(|ms| ms > 0))
        }
        _ => false,
    }
}
