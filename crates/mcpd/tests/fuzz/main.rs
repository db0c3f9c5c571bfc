//! Feeds damaged inputs to the parsers, in process. None may panic, hang or overflow its stack.
//!
//! `FUZZ_ROUNDS=100` runs 100 rounds in place of one, and `FUZZ_SEED=7` starts at that round's seed.

mod definitions;
mod filters;
mod import;
mod ingest;
mod mutate;
mod scalars;

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

use fastrand::Rng;

/// Far beyond any input on the slowest machine: it only turns a hang into a report.
const PATIENCE: Duration = Duration::from_secs(120);

/// What the daemon's threads have.
const STACK_BYTES: usize = 2 << 20;

type Mutation = fn(&mut Rng, &[u8], &[u8]) -> Vec<u8>;

/// Gives `accepts` each example, then `count` mutants a round. It says whether the parser took the input.
fn fuzz(
    name: &str,
    count: usize,
    examples: &[impl AsRef<[u8]>],
    mutate: Mutation,
    accepts: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
) {
    // A stack overflow ends the process, but prints the thread's name. So that has the seed, and a file has the input.
    let saved = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{name}-{}", std::process::id()));
    let accepts = Arc::new(accepts);
    let run = |label: String, inputs: Vec<Vec<u8>>| {
        let (accepts, path, (verdicts, received)) = (accepts.clone(), saved.clone(), mpsc::channel());
        let label = format!("{name}, {label}, input in {}", saved.display());
        let (total, worker) = (inputs.len(), thread::Builder::new().name(label.clone()).stack_size(STACK_BYTES));
        let work = move || {
            let mut file = fs::File::create(path).unwrap();
            for input in inputs {
                // In place, because some file systems flush a file that is emptied and written again.
                file.rewind().and_then(|()| file.write_all(&input)).unwrap();
                file.set_len(input.len() as u64).unwrap();
                _ = verdicts.send(accepts(&input));
            }
        };
        worker.spawn(work).unwrap();
        let verdict = |_| {
            received.recv_timeout(PATIENCE).unwrap_or_else(|cause| {
                let fault = if cause == RecvTimeoutError::Timeout { "hung" } else { "panicked" };
                let input = fs::read(&saved).unwrap();
                panic!("{label}: {fault} on {}", input[..input.len().min(4_000)].escape_ascii())
            })
        };
        (0..total).map(verdict).filter(|accepted| *accepted).count()
    };

    let examples: Vec<_> = examples.iter().map(|example| example.as_ref().to_vec()).collect();
    assert_eq!(run("examples".into(), examples.clone()), examples.len(), "{name} refuses some of its examples");
    let (first, rounds) = (setting("FUZZ_SEED", 0), setting("FUZZ_ROUNDS", 1));
    let mut accepted = 0;
    for seed in first..first + rounds {
        let rng = &mut Rng::with_seed(seed as u64);
        let mutant = |_| {
            let start = rng.choice(&examples).unwrap().clone();
            (0..*rng.choice(&[1, 1, 1, 2, 3, 6]).unwrap()).fold(start, |input, _| {
                let donor = rng.choice(&examples).unwrap();
                mutate(rng, &input, donor)
            })
        };
        accepted += run(format!("FUZZ_SEED={seed}"), (0..count).map(mutant).collect());
    }
    fs::remove_file(&saved).unwrap();
    let total = count * rounds;
    println!("{name}: accepted {accepted} of {total}");
    assert!(0 < accepted && accepted < total, "{name} accepted {accepted} of {total}, so one side is untested");
}

/// For a parser of `&str`, which never meets bad UTF-8.
fn fuzz_text(
    name: &str,
    count: usize,
    examples: &[impl AsRef<[u8]>],
    mutate: Mutation,
    accepts: impl Fn(&str) -> bool + Send + Sync + 'static,
) {
    fuzz(name, count, examples, mutate, move |input| accepts(&String::from_utf8_lossy(input)));
}

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
