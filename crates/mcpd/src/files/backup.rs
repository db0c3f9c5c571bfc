//! `mcpd backup` and `mcpd restore`

use std::path::Path;

use anyhow::Result;
use indicatif::HumanBytes;
use mcpd_store_sqlite::{BackupManifest, restore_backup, take_backup};

use super::say;

pub fn take(data_dir: &Path, to: &Path) -> Result<()> {
    let manifest = take_backup(data_dir, to)?;
    say(&format!("Backed up {} to {}: {}", data_dir.display(), to.display(), contents(&manifest)));
    Ok(())
}

pub fn restore(backup: &Path, data_dir: &Path) -> Result<()> {
    let manifest = restore_backup(backup, data_dir)?;
    say(&format!("Restored {} to {}: {}", backup.display(), data_dir.display(), contents(&manifest)));
    say(&format!("All that happened after {} is forgotten:", manifest.taken_at));
    say("  Steps that ran since will run again, at_most_once ones too. Look at the runs before you start workers.");
    say("  Keys that were revoked since work again, and data that was erased since is back.");
    Ok(())
}

fn contents(manifest: &BackupManifest) -> String {
    let files = manifest.files.iter().map(|file| format!("{} ({})", file.name, HumanBytes(file.bytes)));
    files.collect::<Vec<_>>().join(", ")
}
