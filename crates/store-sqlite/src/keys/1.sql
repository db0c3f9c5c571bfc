-- Times are nanoseconds since 1970. A `digest` is the SHA-256 of a secret.

CREATE TABLE keys (
    digest  BLOB PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    -- The key as the API shows it.
    state   TEXT NOT NULL
) STRICT;

CREATE TABLE sign_ins (
    digest BLOB PRIMARY KEY,
    key    BLOB NOT NULL,
    until  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
