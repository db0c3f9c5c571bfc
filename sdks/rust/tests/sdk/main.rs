//! What the conformance suite cannot reach. `MCPD_BIN` names the daemon's binary.

mod api;
mod docs;
#[cfg(feature = "tracing")]
mod layer;
mod spans;
mod support;
mod worker;
