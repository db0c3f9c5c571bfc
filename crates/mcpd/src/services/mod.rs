//! Makes each service from the settings and the data directory.

pub mod alerts;
pub mod telemetry;
pub mod upkeep;
