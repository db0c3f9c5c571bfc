use std::sync::Arc;

use anyhow::Result;
use mcpd_runs::Runs;
use mcpd_store_sqlite::{DataDir, DataFiles};
use mcpd_telemetry::Telemetry;
use mcpd_upkeep::{Budget, Upkeep};

use crate::config::Config;

pub fn start(config: &Config, dir: &DataDir, telemetry: &Arc<Telemetry>, runs: &Arc<Runs>) -> Result<Arc<Upkeep>> {
    let upkeep = Arc::new(Upkeep::new(Arc::clone(telemetry), Arc::clone(runs)));
    tokio::spawn(Arc::clone(&upkeep).keep_expiring());
    if let Some(max_bytes) = config.max_disk_bytes {
        tokio::spawn(Arc::clone(&upkeep).keep_within(Budget { max_bytes, disk: Box::new(DataFiles(dir.clone())) }));
    }
    Ok(upkeep)
}
