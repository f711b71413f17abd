-- Relays the inserts into a table in the shape of Debezium's outbox: id, aggregatetype, aggregateid,
-- type, payload. It needs the outbox schema, and may be run again.

-- Runs with its owner's rights, so that the application needs no new grant.
CREATE OR REPLACE FUNCTION "outbox".on_debezium_insert() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    event_type text := coalesce(nullif(NEW.type::text, ''), NEW.aggregatetype::text);
    body       json;
    bytes      bytea;
BEGIN
    -- Whatever the application could store before must not fail now.
    IF NEW.payload IS NULL THEN
        bytes := '';
    ELSIF pg_typeof(NEW.payload) = 'bytea'::regtype THEN
        bytes := NEW.payload;
    ELSE
        BEGIN
            body := NEW.payload::text::json;
        EXCEPTION WHEN data_exception THEN
            bytes := convert_to(NEW.payload::text, 'UTF8');
        END;
    END IF;
    PERFORM "outbox".enqueue(event_type, body, payload_bytes => bytes,
        id => substring(NEW.id::text FROM '^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$')::uuid,
        key => NEW.aggregateid::text,
        routing_key => concat_ws('.', NEW.aggregatetype::text, nullif(NEW.type::text, '')),
        headers => jsonb_build_object('id', NEW.id::text,
            'aggregatetype', NEW.aggregatetype::text, 'aggregateid', NEW.aggregateid::text));
    RETURN NULL;
END
$$;

REVOKE EXECUTE ON FUNCTION "outbox".on_debezium_insert() FROM PUBLIC;

-- CREATE TRIGGER waits for the table's open writers, and new inserts wait behind it: hence the timeout.
CREATE OR REPLACE FUNCTION "outbox".relay_debezium_table(source regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
DECLARE
    missing text;
BEGIN
    SELECT string_agg(wanted, ', ' ORDER BY wanted) INTO missing
    FROM unnest('{id,aggregatetype,aggregateid,type,payload}'::text[]) wanted
    WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = source AND attname = wanted);
    IF missing IS NOT NULL THEN
        RAISE undefined_column USING MESSAGE = format('table %s lacks the columns %s', source, missing);
    END IF;
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = source AND tgfoid = '"outbox".on_debezium_insert'::regproc) THEN
        EXECUTE format('CREATE TRIGGER relay_outbox AFTER INSERT ON %s
            FOR EACH ROW EXECUTE FUNCTION "outbox".on_debezium_insert()', source);
    END IF;
END
$$;
