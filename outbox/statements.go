package outbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/outbox-relay/relay/migrations"
)

// statements is one way to write events: a single one from parameters, and several from one JSON array,
// which every driver can bind and which keeps the statement the same for any number of them.
// Most events set only the common fields, and plain spares the server the other parameters.
type statements struct{ plain, one, many string }

// commonParameters is how many of a row's parameters the plain statement takes.
const commonParameters = 5

const (
	insertInto = `INSERT INTO "outbox".events (type, payload, key, id, payload_bytes, content_type, headers,
		exchange, routing_key, correlation_id, reply_to, priority, ttl_ms, deliver_at, created_at) `

	// Both lists follow the order of the enqueue function's arguments.
	parameters = `($1::text, $2::text::json, $3::text, $4::text::uuid, $6::bytea, $7::text, $5::text::jsonb,
		$8::text, $9::text, $10::text, $11::text, $12::bigint, $13::bigint, $14::timestamptz,
		coalesce($15::timestamptz, clock_timestamp()))`
	fields = `type, payload::json, key, id, decode(payload_bytes, 'base64'), content_type, headers::jsonb,
		exchange, routing_key, correlation_id, reply_to, priority, ttl_ms, deliver_at,
		coalesce(created_at, clock_timestamp())`

	fromArray = ` FROM ROWS FROM (json_to_recordset($1::text::json) AS (type text, payload text, key text, id uuid,
		payload_bytes text, content_type text, headers text, exchange text, routing_key text, correlation_id text,
		reply_to text, priority bigint, ttl_ms bigint, deliver_at timestamptz, created_at timestamptz))
		WITH ORDINALITY ORDER BY ordinality`
)

var (
	insert = statements{
		plain: `INSERT INTO "outbox".events (type, payload, key, id, headers)
			VALUES ($1::text, $2::text::json, $3::text, $4::text::uuid, $5::text::jsonb)`,
		one:  insertInto + `VALUES ` + parameters,
		many: insertInto + `SELECT ` + fields + fromArray,
	}
	enqueue = statements{
		plain: `SELECT "outbox".enqueue($1::text, $2::text::json, $3::text, $4::text::uuid, headers => $5::text::jsonb)`,
		one:   `SELECT "outbox".enqueue` + parameters,
		many:  `SELECT "outbox".enqueue(` + fields + `)` + fromArray,
	}
)

func (s statements) in(schema string) statements {
	return statements{
		plain: migrations.InSchema(s.plain, schema),
		one:   migrations.InSchema(s.one, schema),
		many:  migrations.InSchema(s.many, schema),
	}
}

func (s statements) bind(rows []row) (query string, args []any, err error) {
	if len(rows) > 1 {
		array, err := json.Marshal(rows)
		return s.many, []any{string(array)}, err
	}
	args = rows[0].parameters()
	if slices.ContainsFunc(args[commonParameters:], func(arg any) bool { return arg != nil }) {
		return s.one, args, nil
	}
	return s.plain, args[:commonParameters], nil
}

// withRemedy adds the next step to the errors of a database that is not set up.
func withRemedy(err error) error {
	var server interface{ SQLState() string }
	if !errors.As(err, &server) {
		return err
	}
	switch server.SQLState() {
	case "3F000", "42P01", "42883": // no such schema, table or function
		return fmt.Errorf("%w; run `relay migrate` on this database", err)
	case "42501":
		return fmt.Errorf("%w; have the schema's owner call its grant_writer function for this role", err)
	}
	return err
}
