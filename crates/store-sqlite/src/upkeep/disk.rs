//! Measures the data directory.

use mcpd_telemetry::{Error, Result};
use mcpd_upkeep::{Disk, DiskUse};

use crate::DataDir;

pub struct DataFiles(pub DataDir);

impl Disk for DataFiles {
    fn usage(&self) -> Result<DiskUse> {
        let failed = |cause| Error::Unavailable(format!("the data directory cannot be measured: {cause}"));
        let mut usage = DiskUse::default();
        for entry in self.0.path().read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            // A file may go between the listing and the look at it.
            let bytes = entry.metadata().map_or(0, |file| file.len());
            let name = entry.file_name().to_string_lossy().into_owned();
            usage.total_bytes += bytes;
            if !matches!(name.as_str(), "telemetry.db" | "search.db") && !name.ends_with("-wal") {
                usage.other_bytes += bytes;
            }
        }
        Ok(usage)
    }
}
