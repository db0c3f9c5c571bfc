-- Times are nanoseconds since 1970. `state` is the record as JSON, and the other columns repeat what is searched by.
-- `rule` refers to `rules.key`.

CREATE TABLE rules (
    key     INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    id      TEXT NOT NULL,
    state   TEXT NOT NULL,
    UNIQUE (project, id)
) STRICT;

-- The traces and runs that a rule knows to match. An unfinished run has no `place`.
CREATE TABLE matches (
    rule    INTEGER NOT NULL,
    subject BLOB NOT NULL,
    retries INTEGER NOT NULL,
    asked   INTEGER NOT NULL,
    place   INTEGER,
    PRIMARY KEY (rule, subject)
) STRICT, WITHOUT ROWID;
CREATE INDEX matches_by_place ON matches (rule, place);

-- Only one that is pending has `due`.
CREATE TABLE deliveries (
    key   INTEGER PRIMARY KEY,
    rule  INTEGER NOT NULL,
    id    TEXT NOT NULL,
    due   INTEGER,
    state TEXT NOT NULL,
    UNIQUE (rule, id)
) STRICT;
CREATE INDEX deliveries_by_rule ON deliveries (rule);
CREATE INDEX deliveries_by_due ON deliveries (rule, due) WHERE due IS NOT NULL;
