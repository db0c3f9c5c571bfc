//! The commands that work on a data directory's files, with or without a daemon.

mod backup;
mod check;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::printable;
use crate::config::data_dir_or_default;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy all data to a new directory, even while the daemon serves
    Backup {
        /// A new or empty directory for the backup
        #[arg(value_name = "BACKUP")]
        to: PathBuf,
        #[command(flatten)]
        data: DataDirFlag,
    },
    /// Verify a backup, and fill a new or empty data directory from it
    Restore {
        /// The directory that `mcpd backup` wrote
        backup: PathBuf,
        #[command(flatten)]
        data: DataDirFlag,
    },
    /// Read all of a data directory or a backup, and name what is damaged
    Check {
        #[command(flatten)]
        data: DataDirFlag,
    },
}

#[derive(clap::Args)]
pub struct DataDirFlag {
    /// Where the daemon keeps its data [default: `mcpd` in the user's data directory]
    #[arg(long, env = "MCPD_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Backup { to, data } => backup::take(&data_dir_or_default(data.data_dir)?, &to),
        Command::Restore { backup, data } => backup::restore(&backup, &data_dir_or_default(data.data_dir)?),
        Command::Check { data } => check::run(&data_dir_or_default(data.data_dir)?),
    }
}

/// The exit code tells how it went, whether or not anyone reads the output.
fn say(line: &str) {
    _ = writeln!(std::io::stdout(), "{}", printable(&line.replace('\n', " ")));
}
