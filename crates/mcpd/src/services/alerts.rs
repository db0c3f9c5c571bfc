//! Starts alerts on the embedded store.

use std::sync::Arc;

use anyhow::{Context, Result};
use mcpd_alerts::{Alerts, Links};
use mcpd_runs::Runs;
use mcpd_store_sqlite::{DataDir, SqliteAlerts};
use mcpd_telemetry::Telemetry;

use crate::config::Config;

pub fn start(
    config: &Config,
    dir: &DataDir,
    telemetry: &Arc<Telemetry>,
    runs: &Arc<Runs>,
    address: &str,
) -> Result<Arc<Alerts>> {
    // A variable that is set to nothing counts as not set.
    let public_url = config.public_url.as_deref().map(str::trim).filter(|url| !url.is_empty());
    let links = Links::new(public_url.unwrap_or(address)).context("public_url")?;
    let store = Arc::new(SqliteAlerts::open(dir)?);
    Ok(Arc::new(Alerts::start(store, Arc::clone(telemetry), Arc::clone(runs), links)?))
}
