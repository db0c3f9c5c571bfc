//! Makes a data directory from a backup.

use std::fs::File;
use std::path::Path;

use super::target::Target;
use super::{BackupError, BackupFile, BackupManifest, Result, cannot, databases};

pub fn restore_backup(backup: &Path, data_dir: &Path) -> Result<BackupManifest> {
    let manifest = BackupManifest::read(backup)?;
    let target = Target::claim(data_dir)?;
    for listed in &manifest.files {
        let from = backup.join(&listed.name);
        let mut source = File::open(&from).map_err(cannot("read", &from))?;
        let (mut file, path) = target.create(&listed.name)?;
        let copied = std::io::copy(&mut source, &mut file).and_then(|_| file.sync_all());
        copied.map_err(cannot("copy the backup to", &data_dir.join(&listed.name)))?;
        // The copy is what is verified, as it is what will be served.
        if BackupFile::measure(&listed.name, &path)? != *listed {
            return Err(BackupError::Changed(from));
        }
        databases::refuse_newer(&from, databases::open(&path)?.1)?;
    }
    target.finish()?;
    Ok(manifest)
}
