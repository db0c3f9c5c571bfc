//! Follows a list of telemetry in the order of arrival.

use mcpd_model::Window;
use mcpd_telemetry::Result;
use mcpd_telemetry::filter::Filter;
use mcpd_telemetry::query::{Cursor, ListQuery, Listed, Selection, Sort};
use mcpd_telemetry::store::Item;

use crate::context::Context;
use crate::rule::Rule;

const ROWS_PER_PAGE: usize = 500;
const PAGES_PER_LOOK: usize = 20;

/// Visits what matches after the rule's cursor. Gives the new cursor, and whether there is more.
pub(super) fn follow(
    context: &Context,
    rule: &Rule,
    listed: Listed,
    filter: Filter,
    mut visit: impl FnMut(Item),
) -> Result<([i64; 3], bool)> {
    let store = context.telemetry.store();
    let (mut reached, latest) = (Cursor(rule.progress.cursor), store.latest_arrival(&rule.project, listed)?);
    // It is ahead if the latest records were deleted, and their places may then be given out again.
    if reached >= latest {
        return Ok((latest.0, false));
    }
    let selection = Selection { project: rule.project.clone(), window: Window::ALL, filter };
    let mut query = ListQuery { selection, sort: Sort::ARRIVAL, limit: ROWS_PER_PAGE, after: None };
    for _ in 0..PAGES_PER_LOOK {
        query.after = Some(reached);
        let page = store.list(listed, &query)?;
        for (place, item) in page.rows {
            reached = place;
            visit(item);
        }
        if !page.has_more {
            return Ok((reached.max(latest).0, false));
        }
    }
    Ok((reached.0, true))
}
