use std::sync::Arc;

use anyhow::Result;
use mcpd_runs::Runs;
use mcpd_store_sqlite::DataDir;
use mcpd_telemetry::Telemetry;
use mcpd_upkeep::Upkeep;

use crate::config::Config;

pub fn start(config: &Config, dir: &DataDir, telemetry: &Arc<Telemetry>, runs: &Arc<Runs>) -> Result<Arc<Upkeep>> {
    Ok(Arc::new(Upkeep))
}
