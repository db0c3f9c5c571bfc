-- The key that published it, for the history of a run that takes it later.
ALTER TABLE events ADD COLUMN sender TEXT;
