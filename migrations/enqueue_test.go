package migrations_test

import (
	"fmt"
	"testing"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// What drivers declare a string or JSON parameter to be.
var bindings = map[string]uint32{
	"untyped, as Ruby, Node.js and Python strings": 0,
	"text, as .NET":    pgtype.TextOID,
	"varchar, as JDBC": pgtype.VarcharOID,
	"json":             pgtype.JSONOID,
	"jsonb":            pgtype.JSONBOID,
}

// bind runs sql with parameters of exactly these types, as a driver would. An empty value is NULL.
func bind(t *testing.T, conn *pgx.Conn, sql string, types []uint32, values ...string) (string, error) {
	params := make([][]byte, len(values))
	for i, value := range values {
		if value != "" {
			params[i] = []byte(value)
		}
	}
	result := conn.PgConn().ExecParams(t.Context(), sql, params, types, nil, nil).Read()
	if result.Err != nil {
		return "", result.Err
	}
	return string(result.Rows[0][0]), nil
}

func TestEnqueueTakesWhatDriversBind(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	conn := testenv.Connect(t, db.URL)
	stored := func(id string) string {
		return testenv.Value[string](t, db, `SELECT concat_ws('|', type, key, payload, payload_bytes, headers, priority, ttl_ms)
			FROM outbox.events WHERE id = $1`, id)
	}
	for payloadAs, payloadType := range bindings {
		payload, text := `{"b":1.50,  "a":2}`, payloadType
		if payloadType == pgtype.JSONOID || payloadType == pgtype.JSONBOID {
			text = pgtype.TextOID
		}
		want := payload
		if payloadType == pgtype.JSONBOID {
			want = `{"a": 2, "b": 1.50}`
		}
		for headersAs, headersType := range bindings {
			id, err := bind(t, conn, `SELECT outbox.enqueue($1, $2, key => $3, headers => $4, priority => $5, ttl_ms => $6)`,
				[]uint32{text, payloadType, text, headersType, pgtype.Int4OID, pgtype.Int2OID}, "t", payload, "k", `{"h":1}`, "5", "9")
			require.NoError(t, err, "payload %s, headers %s", payloadAs, headersAs)
			assert.Equal(t, fmt.Sprintf(`t|k|%s|{"h": 1}|5|9`, want), stored(id))
		}

		own := uuid.New().String()
		id, err := bind(t, conn, `SELECT outbox.enqueue($1, $2, headers => $3, payload_bytes => $4, id => $5::uuid)`,
			[]uint32{text, payloadType, payloadType, pgtype.ByteaOID, text}, "t", "", "", `\x00ff`, own)
		require.NoError(t, err, "NULLs bound as %s", payloadAs)
		assert.Equal(t, own+`t|\x00ff`, id+stored(id))
	}
}

func TestEnqueueTakesWhatPeopleType(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	for call, want := range map[string]string{
		`'t', '{"a":1}', 'k'`:                                         `{"a":1}`,
		`payload => '[]', type => 't', headers => '{"a":1}'`:          `[]`,
		`'t', jsonb_build_object('a', 1), headers => 'null'`:          `{"a": 1}`,
		`'t', json_build_object('a', 1), headers => NULL`:             `{"a" : 1}`,
		`'t', '1', deliver_at => localtimestamp, ttl_ms => 60 * 1000`: `1`,
		`'t', payload_bytes => convert_to('hi', 'UTF8')`:              `\x6869`,
	} {
		id := testenv.Value[uuid.UUID](t, db, `SELECT outbox.enqueue(`+call+`)`)
		assert.Equal(t, want, testenv.Value[string](t, db, `SELECT concat(payload, payload_bytes) FROM outbox.events WHERE id = $1`, id))
	}
	for call, want := range map[string]string{
		`'t'`: "payload", `'', '1'`: "type", `'t', '{'`: "json", `'t', '1', headers => '[]'`: "headers",
		`'t', '1', priority => 70000`: "priority", `'t', '1', ttl_ms => -1`: "ttl_ms", `'t', '1', reply_to => repeat('x', 256)`: "reply_to",
	} {
		_, err := db.Pool.Exec(t.Context(), `SELECT outbox.enqueue(`+call+`)`)
		assert.ErrorContains(t, err, want, call)
	}
}
