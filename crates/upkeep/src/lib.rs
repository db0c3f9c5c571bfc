//! Retention, the disk budget and erasure: what goes, and in which order. Nothing here knows HTTP or SQL.

mod budget;
mod erasure;
mod retention;
mod service;

pub use budget::{Budget, Disk, DiskUse};
pub use erasure::Subject;
pub use service::Upkeep;
