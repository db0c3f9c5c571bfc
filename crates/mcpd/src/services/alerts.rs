use std::sync::Arc;

use anyhow::Result;
use mcpd_alerts::Alerts;
use mcpd_runs::Runs;
use mcpd_store_sqlite::DataDir;
use mcpd_telemetry::Telemetry;

use crate::config::Config;

pub fn start(
    config: &Config,
    dir: &DataDir,
    telemetry: &Arc<Telemetry>,
    runs: &Arc<Runs>,
    address: &str,
) -> Result<Arc<Alerts>> {
    Ok(Arc::new(Alerts))
}
