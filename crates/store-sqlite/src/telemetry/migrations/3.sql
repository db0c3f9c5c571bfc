-- By the project's name, as a project may have runs and no telemetry.
CREATE TABLE retention (
    project      TEXT PRIMARY KEY,
    telemetry_ms INTEGER,
    runs_ms      INTEGER
) STRICT, WITHOUT ROWID;

-- One row.
CREATE TABLE removals (
    -- The greatest of any removed trace. Rollups and the cursors of tails may hold them, so they are not given out again.
    last_trace   INTEGER NOT NULL,
    last_arrival INTEGER NOT NULL,
    -- How many blocks and texts were ever deleted, and how many the search index may still have words of.
    documents    INTEGER NOT NULL,
    stale        INTEGER NOT NULL
) STRICT;
INSERT INTO removals VALUES (0, 0, 0, 0);

-- Filled before a search for unused resources. A write takes out those that it uses meanwhile.
CREATE TABLE doubted_resources (id INTEGER PRIMARY KEY) STRICT;

CREATE INDEX text_uses_by_pool ON text_uses (pool);
CREATE INDEX loose_logs_by_block ON logs (block) WHERE trace IS NULL;
