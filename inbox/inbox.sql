-- The inbox: the ids of the messages that each consumer has handled. It belongs in the consumer's
-- database. Apply it in one transaction, for example with psql --single-transaction.

-- CREATE SCHEMA IF NOT EXISTS would demand CREATE on the database even when the schema is there.
DO $$
BEGIN
    IF to_regnamespace('inbox') IS NULL THEN
        CREATE SCHEMA inbox;
    END IF;
END
$$;

CREATE TABLE inbox.claims (
    consumer   text COLLATE "C",
    id         text COLLATE "C",
    claimed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (consumer, id),
    -- Messages without an id must not pass for copies of each other.
    CONSTRAINT id_must_be_1_to_255_bytes CHECK (octet_length(id) BETWEEN 1 AND 255)
);

CREATE INDEX claims_age ON inbox.claims (claimed_at);

CREATE TABLE inbox.settings (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    retention interval NOT NULL DEFAULT '30 days' CONSTRAINT retention_must_be_positive CHECK (retention > '0')
);

INSERT INTO inbox.settings DEFAULT VALUES;

-- Counts claims without making them wait for each other.
CREATE SEQUENCE inbox.claim_count;

-- Deletes ids that are older than the retention, and returns how many. It waits for no lock.
CREATE FUNCTION inbox.clean_up(at_most integer DEFAULT 1000) RETURNS bigint
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH deleted AS (
        DELETE FROM inbox.claims WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM inbox.claims
            WHERE claimed_at < now() - (SELECT retention FROM inbox.settings)
            ORDER BY claimed_at LIMIT at_most FOR UPDATE SKIP LOCKED))
        RETURNING 1)
    SELECT count(*) FROM deleted
$$;

-- Returns true the first time that consumer claims id. Call it first in the handler's transaction: a
-- concurrent claim of the same id waits for that transaction, and succeeds if it rolls back.
CREATE FUNCTION inbox.claim(consumer text, id text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO inbox.claims (consumer, id) VALUES (claim.consumer, claim.id) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    -- The message is acknowledged after this commit, so a crash must not take the commit back.
    IF pg_catalog.current_setting('synchronous_commit') = 'off' THEN
        PERFORM pg_catalog.set_config('synchronous_commit', 'on', true);
    END IF;
    -- Claims pay for the clean-up, so no language needs a scheduled job. At a stricter isolation level
    -- the delete could make the handler's transaction fail.
    IF pg_catalog.nextval('inbox.claim_count') % 100 = 1
            AND pg_catalog.current_setting('transaction_isolation') = 'read committed' THEN
        PERFORM inbox.clean_up();
    END IF;
    RETURN true;
END
$$;

CREATE FUNCTION inbox.claim(consumer text, id uuid) RETURNS boolean
LANGUAGE sql RETURN inbox.claim(consumer, id::text);

-- Lets a replay of id take effect again. Returns whether consumer had claimed it.
CREATE FUNCTION inbox.forget(consumer text, id text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM inbox.claims c WHERE c.consumer = forget.consumer AND c.id = forget.id;
    RETURN FOUND;
END
$$;

CREATE FUNCTION inbox.forget(consumer text, id uuid) RETURNS boolean
LANGUAGE sql RETURN inbox.forget(consumer, id::text);

-- Forgets every id that consumer claimed at or after since, and returns how many.
CREATE FUNCTION inbox.forget_since(consumer text, since timestamptz) RETURNS bigint
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH deleted AS (
        DELETE FROM inbox.claims c WHERE c.consumer = forget_since.consumer AND c.claimed_at >= since RETURNING 1)
    SELECT count(*) FROM deleted
$$;

-- Lets a role other than the owner claim, forget and clean up. Locking a row takes UPDATE.
CREATE FUNCTION inbox.grant_consumer(role regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA inbox TO %s', role);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON inbox.claims TO %s', role);
    EXECUTE format('GRANT SELECT ON inbox.settings TO %s', role);
    EXECUTE format('GRANT USAGE ON inbox.claim_count TO %s', role);
    EXECUTE format('GRANT EXECUTE ON FUNCTION inbox.claim(text, text), inbox.claim(text, uuid),
        inbox.forget(text, text), inbox.forget(text, uuid), inbox.forget_since, inbox.clean_up TO %s', role);
END
$$;
