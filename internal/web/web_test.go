package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/engine"
	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/postgres"
	"github.com/outbox-relay/relay/internal/store"
	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

const token = "correct-horse-battery"

func sampleTopology() string { return filepath.Join(testenv.Root(), "deploy", "topology.yaml") }

func call(handler http.Handler, route, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func newBoard(t *testing.T, db *testenv.Database) *ops.Board {
	t.Helper()
	config, err := postgres.Parse(db.URL)
	require.NoError(t, err)
	outbox, err := store.Open(t.Context(), config, "outbox")
	require.NoError(t, err)
	t.Cleanup(outbox.Close)
	plan, err := topology.Load(sampleTopology(), "events")
	require.NoError(t, err)
	broker, err := publisher.NewBroker([]string{testenv.NewVhost(t).URL}, "test")
	require.NoError(t, err)
	board := &ops.Board{Queues: ops.NewQueues(broker, topology.NewKeeper(broker, plan, zap.NewNop())), State: func() engine.State { return engine.State{Broker: errors.New("secret")} }}
	board.Watch(outbox)
	return board
}

func TestAnythingBeyondCountsNeedsTheToken(t *testing.T) {
	t.Parallel()
	db := testenv.NewDatabase(t)
	id := testenv.Value[string](t, db, `INSERT INTO outbox.events (type, key, payload, status, last_error)
		VALUES ('secret', 'secret', '"secret"', 'failed', 'secret') RETURNING id::text`)
	board := newBoard(t, db)
	locked, tokenless := Handler(board, http.NotFoundHandler(), token, zap.NewNop()), Handler(board, http.NotFoundHandler(), "", zap.NewNop())
	const filter, admin = `{"statuses":["failed"]}`, "Authorization: Bearer " + token

	for _, route := range []string{"GET /api/events", "GET /api/events/" + id, "POST /api/events/retry", "POST /api/events/discard", "POST /api/queues/redrive"} {
		for _, header := range []string{"Accept: */*", "Authorization: Bearer ", admin + "x", "Cookie: token=" + token} {
			assert.Equal(t, http.StatusUnauthorized, call(locked, route, filter, header).Code, route)
			assert.Equal(t, http.StatusForbidden, call(tokenless, route, filter, header).Code, route)
		}
	}
	for _, route := range []string{"GET /api/status", "GET /api/queues"} {
		assert.Regexp(t, `secret|order\.paid`, call(locked, route, "", admin).Body.String())
		assert.NotRegexp(t, `secret|order\.paid`, call(locked, route, "").Body.String())
	}
	assert.Contains(t, call(tokenless, "GET /api/status", "").Body.String(), `"failed":1`)

	const discard = "POST /api/events/discard"
	assert.Equal(t, http.StatusForbidden, call(locked, discard, filter, admin, "Sec-Fetch-Site: cross-site").Code)
	assert.Equal(t, http.StatusForbidden, call(locked, discard, filter, admin, "Origin: http://other.test").Code)
	for _, body := range []string{``, `{}`, `{"statuses":["failed"],"kye":"a"}`, `{"ids":["1"]}`, `{"statuses":["sent"]}`} {
		assert.Equal(t, http.StatusBadRequest, call(locked, discard, body, admin).Code, body)
	}
	assert.Equal(t, http.StatusBadRequest, call(locked, "POST /api/queues/redrive", `{"queue":"other"}`, admin).Code)
	assert.JSONEq(t, `{"changed":1}`, call(locked, discard, filter, admin).Body.String(), "nothing before it changed the event")
	assert.Contains(t, call(locked, "GET /api/status", "").Body.String(), `"failed":0`)
}

func TestOnlyAWedgedLoopIsUnhealthy(t *testing.T) {
	t.Parallel()
	state := engine.State{Blocked: "low on memory"}
	handler := Handler(&ops.Board{State: func() engine.State { return state }}, http.NotFoundHandler(), "", zap.NewNop())
	assert.Equal(t, http.StatusOK, call(handler, "GET /healthz", "").Code)
	ready := call(handler, "GET /readyz", "")
	assert.Equal(t, http.StatusServiceUnavailable, ready.Code)
	assert.Contains(t, ready.Body.String(), "low on memory")
	state = engine.State{Wedged: true}
	assert.Equal(t, http.StatusServiceUnavailable, call(handler, "GET /healthz", "").Code)
}
