-- Records are converted in place, so that grants and publications stay as they are. Each gets a `value` in batches,
-- and the columns that it replaces are dropped last.

ALTER TABLE semel.records
    ADD COLUMN value text,
    ADD COLUMN group_name text COLLATE "C",
    DROP CONSTRAINT only_settled_records_expire,
    DROP CONSTRAINT work_under_way_is_watched,
    ALTER deadline DROP NOT NULL, ALTER settles_at DROP NOT NULL, ALTER changed_at DROP NOT NULL,
    ALTER attempts DROP NOT NULL, ALTER steps DROP NOT NULL, ALTER is_repeat DROP NOT NULL, ALTER token DROP NOT NULL,
    ALTER method DROP NOT NULL, ALTER path DROP NOT NULL,
    -- A call of schema 1 may be waiting behind this transaction. It may still write what reads as a staged message.
    ADD CONSTRAINT needs_semel_0_2_0 CHECK (
        value IS NOT NULL OR token IS NULL OR state = 'queued' AND attempts = 0 AND steps = 0) NOT VALID;

CREATE INDEX records_unread ON semel.records (destination, seq) WHERE state = 'queued' AND group_name IS NULL;
CREATE INDEX records_group ON semel.records (destination, group_name, (state = 'waiting'), seq)
WHERE group_name > '' AND state IN ('waiting', 'queued', 'running', 'accepted', 'unknown', 'failed');

ALTER TABLE semel.settings RENAME TO kv;
ALTER TABLE semel.kv RENAME name TO key;
ALTER TABLE semel.kv RENAME CONSTRAINT settings_pkey TO kv_pkey;
ALTER TABLE semel.kv ALTER key TYPE text COLLATE "C";
UPDATE semel.kv SET key = 'setting/' || key;

CREATE FUNCTION semel._millis(moment timestamptz) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT round(extract(epoch FROM date_trunc('milliseconds', moment)) * 1000)::bigint
$$;

LOCK semel.cases, semel.destinations, semel.held, semel.topics, semel.tallies;
INSERT INTO semel.kv
SELECT 'destination/' || name || '/announced', semel._millis(named_at)::text FROM semel.destinations WHERE named_at IS NOT NULL;
INSERT INTO semel.kv
SELECT 'destination/' || name || '/hold', semel._millis(held_until)::text FROM semel.destinations WHERE held_until IS NOT NULL;
INSERT INTO semel.kv
SELECT 'destination/' || destination || '/' || cause, encode(id, 'hex') FROM semel.cases WHERE record IS NULL AND closed_at IS NULL;
INSERT INTO semel.kv SELECT 'held/' || topic || '/' || lpad(seq::text, 15, '0'), json FROM semel.held;
INSERT INTO semel.kv SELECT 'quiet/' || topic, semel._millis(quiet_until)::text FROM semel.topics;
INSERT INTO semel.kv SELECT 'tally/' || lpad(semel._millis(since)::text, 15, '0') || '/' || kind, count::text FROM semel.tallies;

-- Schema 1 kept no account of the claims that it swept, so their absence proves nothing about these attempts.
INSERT INTO semel.kv
SELECT 'swept/unrecorded', semel._millis(max(started_at))::text FROM semel.records
WHERE expires_at IS NULL AND destination = '' AND state IN ('running', 'unknown') AND scope = 'gateway' GROUP BY scope;

INSERT INTO semel.kv VALUES
    ('schema-1/converted', (SELECT coalesce(min(seq) - 1, 0)::text FROM semel.records)),
    ('schema-1/last-record', (SELECT coalesce(max(seq), 0)::text FROM semel.records));

DROP FUNCTION semel._write, semel._erase, semel._keep_until, semel._seqs, semel._notice, semel._is_stopped,
    semel._announce, semel._held, semel._release, semel.finish, semel.send, semel._enqueue;
DROP TABLE semel.destinations, semel.held, semel.tallies;
DROP INDEX semel.cases_of_destinations;

-- This table is made from an old one, so that it has the grants which apps and nodes need.
DELETE FROM semel.topics;
ALTER TABLE semel.topics RENAME TO changed_groups;
ALTER TABLE semel.changed_groups
    DROP topic, DROP quiet_until, ADD destination text COLLATE "C" NOT NULL, ADD group_name text COLLATE "C" NOT NULL;
ALTER TABLE semel.changed_groups REPLICA IDENTITY FULL;
CREATE INDEX changed_groups_order ON semel.changed_groups (destination, group_name);

-- A node of 0.1.0 that is still running calls these two, and gets their error.
CREATE OR REPLACE FUNCTION semel._read(ids bytea[], max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea) LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'this ledger has been migrated and needs Semel 0.2.0 or later; upgrade this program';
END $$;

CREATE OR REPLACE FUNCTION semel._due(name text, queued_from timestamptz, skip bytea[], most integer, max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM semel._read(NULL, NULL);
END $$;

ALTER TABLE semel.schema_version DROP COLUMN probes;
UPDATE semel.schema_version SET usable_from = 2, oldest_release = '0.2.0';
