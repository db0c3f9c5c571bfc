//! Takes deleted rows out of a file's log. `secure_delete` zeroes them in their pages, but until then the log holds
//! older versions of those pages, and so does the file.

use std::ops::Deref;
use std::time::{Duration, Instant};

use mcpd_telemetry::Error;
use rusqlite::Connection;

use crate::database;
use crate::fault::Result;

/// The writer is held for the first of these at a time, and let go for the second.
const WAIT_FOR_READERS: Duration = Duration::from_millis(50);
const PAUSE: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(20);

/// `writer` locks the one connection that writes.
pub(crate) fn wipe<W: Deref<Target = Connection>>(writer: impl Fn() -> W) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !database::empty_log(&writer(), WAIT_FOR_READERS)? {
        if Instant::now() > deadline {
            let cause = "a long read, such as an export or a backup, keeps removed data in the files; try again";
            return Err(Error::Unavailable(cause.into()).into());
        }
        std::thread::sleep(PAUSE);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::database::Layout;
    use crate::sql::Sql;

    /// Older versions of SQLite, such as 3.40, leave copies in the unused middle of the pages that they balance.
    #[test]
    fn rows_that_moved_between_pages_leave_no_copy() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("test.db");
        let layout = Layout { page_size: 4_096, migrations: &["CREATE TABLE notes (key PRIMARY KEY)"] };
        let (db, mut rng) = (database::open_writer(&path, &layout).unwrap(), fastrand::Rng::with_seed(1));
        db.execute_batch("BEGIN").unwrap();
        for word in ["SECRET", "kept"].repeat(10_000) {
            db.run("INSERT INTO notes VALUES (?)", [format!("{}{word}{}", rng.u64(..), "x".repeat(rng.usize(..100)))])
                .unwrap();
        }
        db.execute_batch("COMMIT").unwrap();
        let copies = || {
            wipe(|| &db).unwrap();
            memchr::memmem::find_iter(&std::fs::read(&path).unwrap(), "SECRET").count()
        };
        assert!(copies() >= 10_000);
        db.run("DELETE FROM notes WHERE key LIKE '%SECRET%'", []).unwrap();
        assert_eq!(copies(), 0);
    }
}
