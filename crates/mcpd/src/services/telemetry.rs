use std::sync::Arc;

use anyhow::Result;
use mcpd_store_sqlite::{DataDir, SqliteTelemetry};
use mcpd_telemetry::Telemetry;

use crate::config::Config;

pub fn start(config: &Config, dir: &DataDir) -> Result<Arc<Telemetry>> {
    let store = Arc::new(SqliteTelemetry::open(dir, config.stale_after)?);
    Ok(Arc::new(Telemetry::new(store, config.limits)))
}
