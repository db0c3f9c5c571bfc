-- The key that published it, for the history of a run that takes it later.
ALTER TABLE events ADD COLUMN sender TEXT;

-- For removing a run with its children, and the events that only it took.
CREATE INDEX child_runs ON runs (trace_id) WHERE parent_id IS NOT NULL;
CREATE INDEX events_used_by_topic ON events_used (topic, last);
