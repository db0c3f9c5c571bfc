//! The daemon is killed within each step of each database's migrations. The steps are found in the store's source, so a
//! new one is covered as it is added.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tempfile::TempDir;

use crate::backup::{assert_sound, copy_files, killed_at, seeded};
use crate::daemon::{Daemon, serve_in};
use crate::records::trace_id;

fn scripts_of(database: &str) -> Vec<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../store-sqlite/src");
    let places = [format!("{database}/migrations"), database.to_owned(), format!("telemetry/{database}")];
    let place = places.iter().map(|place| source.join(place)).find(|place| place.join("1.sql").exists());
    let place = place.unwrap_or_else(|| panic!("where are the migrations of {database}.db?"));
    (1..).map_while(|number| std::fs::read_to_string(place.join(format!("{number}.sql"))).ok()).collect()
}

/// A copy of `current` in which the database `name` is as `scripts` left it, with as much of the data as they can hold.
fn as_of(current: &Path, name: &str, scripts: &[String]) -> TempDir {
    let (dir, source) = (copy_files(current), copy_files(current));
    std::fs::remove_file(dir.path().join(name)).unwrap();
    let db = Connection::open(dir.path().join(name)).unwrap();
    // All stays in the log, and padding makes that the longest thing written, so the daemon meets its limit there.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    db.execute_batch(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
         CREATE TABLE padding AS SELECT zeroblob(300000); DROP TABLE padding; PRAGMA application_id = 0x6d637064;",
    )
    .unwrap();
    db.execute_batch(&format!("BEGIN; {}; PRAGMA user_version = {}; COMMIT", scripts.join(";"), scripts.len()))
        .unwrap();
    db.execute("ATTACH ? AS current", [source.path().join(name).to_str()]).unwrap();
    let in_both = "SELECT t.name, group_concat('\"' || old.name || '\"') \
                   FROM main.sqlite_schema t, pragma_table_info(t.name, 'main') old, pragma_table_info(t.name, 'current') new \
                   WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND old.name = new.name GROUP BY t.name";
    let tables: Vec<(String, String)> =
        db.prepare(in_both).unwrap().query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    // The search index fills itself.
    for (table, columns) in tables.iter().filter(|_| name != "search.db") {
        let copy = format!("INSERT INTO main.{table} ({columns}) SELECT {columns} FROM current.{table}");
        db.execute_batch(&format!("DELETE FROM main.{table}; {copy}")).unwrap();
    }
    dir
}

/// Read from a copy, so that recovery is left to the daemon.
fn format_of(dir: &Path, name: &str) -> usize {
    let copy = copy_files(dir);
    Connection::open(copy.path().join(name))
        .unwrap()
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .unwrap()
}

/// Starts a daemon that dies when it writes `bytes` into a file, or else as soon as it listens.
fn start_and_kill(dir: &Path, bytes: u64) {
    let mut process = killed_at(bytes, &serve_in(dir)).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(process.stdout.as_mut().unwrap()).fill_buf().unwrap();
    process.kill().unwrap();
    assert_eq!(process.wait().unwrap().code(), None, "it ended by itself");
}

#[test]
fn after_a_kill_within_any_step_the_next_start_finishes_it_with_all_data() {
    let (mut daemon, run) = seeded();
    let routes = [format!("traces/{}", trace_id(1)), "traces?q=needle".to_owned(), format!("runs/{run}/history")];
    let data = |daemon: &Daemon| routes.each_ref().map(|route| daemon.api("GET", route, "").text());
    let all = data(&daemon);
    assert!(daemon.stop().success());
    let current = copy_files(daemon.data_dir());
    let files = current.path().read_dir().unwrap().map(|file| PathBuf::from(file.unwrap().file_name()));

    for file in files.filter(|file| file.extension().is_some_and(|end| end == "db")) {
        let (name, scripts) = (file.to_str().unwrap(), scripts_of(file.file_stem().unwrap().to_str().unwrap()));
        assert_eq!(format_of(current.path(), name), scripts.len());
        for from in 0..scripts.len() {
            let old = as_of(current.path(), name, &scripts[..from]);
            let log_of = |dir: &TempDir| dir.path().join(format!("{name}-wal")).metadata().unwrap().len();
            // Before its first step a database holds nothing, and the others hold all.
            let is_kept =
                |route: &String| from > 0 || name != if route.starts_with("runs") { "runs.db" } else { "telemetry.db" };
            let mut kills_within = 0;
            // Ever further into the step, until it is committed.
            for bytes in (0..).map(|round| log_of(&old) + (1_024 << (2 * round))) {
                let dir = copy_files(old.path());
                start_and_kill(dir.path(), bytes);
                let is_committed = format_of(dir.path(), name) > from;
                kills_within += usize::from(!is_committed && log_of(&dir) > log_of(&old));

                daemon.restart_as(&mut serve_in(dir.path()));
                for ((route, found), expected) in routes.iter().zip(data(&daemon)).zip(&all) {
                    assert!(!is_kept(route) || found == *expected, "{name} from {from}, killed at {bytes}: {found}");
                }
                assert_sound(dir.path());
                daemon.kill();
                assert_eq!(format_of(dir.path(), name), scripts.len());
                if is_committed {
                    break;
                }
            }
            assert!(kills_within > 0, "no kill fell within step {} of {name}", from + 1);
        }
    }
}
