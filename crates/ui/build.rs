//! Builds `ui/` with Vite. It works on a copy in `OUT_DIR`, since `cargo install` may not write to its sources.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use walkdir::WalkDir;

const LOCK: &str = "package-lock.json";
const SOURCES: [&str; 6] = ["src", "index.html", "package.json", LOCK, "tsconfig.json", "vite.config.ts"];

fn main() {
    if let Err(error) = build() {
        println!("cargo::error={}", format!("{error:#}").replace('\n', " "));
    }
}

fn build() -> Result<()> {
    let (ui, out) = (Path::new("../../ui"), PathBuf::from(std::env::var("OUT_DIR")?));
    let work = out.join("ui");
    _ = fs::remove_dir_all(work.join("src"));
    for source in SOURCES.map(|name| ui.join(name)) {
        println!("cargo::rerun-if-changed={}", source.display());
        for file in files_in(&source)? {
            let copy = work.join(file.strip_prefix(ui)?);
            fs::create_dir_all(copy.parent().unwrap_or(&work))?;
            fs::copy(&file, copy)?;
        }
    }
    let (lock, installed) = (fs::read(work.join(LOCK))?, work.join("node_modules/.installed"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        npm(&work, &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    npm(&work, &["run", "build"])?;

    let (dist, mut table) = (work.join("dist"), String::new());
    for file in files_in(&dist)? {
        let packed = file.with_added_extension("gz");
        let mut encoder = GzEncoder::new(File::create(&packed)?, Compression::best());
        std::io::copy(&mut File::open(&file)?, &mut encoder)?;
        encoder.finish()?;
        writeln!(table, "({:?}, include_bytes!({packed:?})),", file.strip_prefix(&dist)?)?;
    }
    Ok(fs::write(out.join("files.rs"), format!("&[\n{table}]"))?)
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    let entries: Vec<_> = WalkDir::new(path).sort_by_file_name().into_iter().collect::<Result<_, _>>()?;
    Ok(entries.into_iter().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect())
}

fn npm(dir: &Path, arguments: &[&str]) -> Result<()> {
    let output = match Command::new("npm").args(arguments).current_dir(dir).output() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            bail!("the web UI needs npm: install Node 20.19 or newer, or build without it, with --no-default-features")
        }
        output => output.context("cannot run npm")?,
    };
    ensure!(output.status.success(), "npm {} failed: {}", arguments[0], String::from_utf8_lossy(&output.stderr));
    Ok(())
}
