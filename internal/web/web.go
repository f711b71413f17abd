// Package web serves the health checks, the metrics and the dashboard.
package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/store"
)

//go:embed static
var static embed.FS

// The page runs only its own files, may not turn text into markup, and may not be framed.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

type site struct {
	board *ops.Board
	token string
	log   *zap.Logger
}

// Handler serves board. Without token, it gives nothing but counts and changes nothing.
func Handler(board *ops.Board, metrics http.Handler, token string, log *zap.Logger) http.Handler {
	s := &site{board: board, token: token, log: log}
	files, _ := fs.Sub(static, "static") // Sub fails only on a malformed name.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", s.healthz)
	mux.HandleFunc("GET /readyz", s.readyz)
	mux.HandleFunc("GET /api/status", s.status)
	mux.HandleFunc("GET /api/queues", s.queues)
	mux.Handle("POST /api/queues/redrive", adminOnly(s, s.redrive))
	if board.Outbox != nil {
		mux.Handle("GET /api/events", adminOnly(s, s.listEvents))
		mux.Handle("GET /api/events/{id}", adminOnly(s, s.showEvent))
		mux.Handle("POST /api/events/retry", adminOnly(s, s.changeEvents(ops.Retry())))
		mux.Handle("POST /api/events/discard", adminOnly(s, s.changeEvents(ops.Discard())))
	}
	guarded := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, 1<<20))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

// isAdmin reads the token only from a header, which a browser never adds by itself as it would a cookie.
func (s *site) isAdmin(r *http.Request) bool {
	got, want := sha256.Sum256([]byte(r.Header.Get("Authorization"))), sha256.Sum256([]byte("Bearer "+s.token))
	return s.token != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// adminOnly checks the token, and answers with what handle returns.
func adminOnly[T any](s *site, handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.token == "" {
			respond(w, http.StatusForbidden, failure{"set RELAY_ADMIN_TOKEN and restart the relay to allow this"})
			return
		}
		if !s.isAdmin(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			respond(w, http.StatusUnauthorized, failure{"send RELAY_ADMIN_TOKEN in the header Authorization: Bearer"})
			return
		}
		if answer, err := handle(r); err != nil {
			respond(w, statusOf(err), failure{err.Error()})
		} else {
			respond(w, http.StatusOK, answer)
		}
	}
}

type failure struct {
	Error string `json:"error"`
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, ops.ErrBadRequest):
		return http.StatusBadRequest
	case errors.Is(err, store.ErrNoEvent):
		return http.StatusNotFound
	}
	return http.StatusServiceUnavailable
}

func respond[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has left.
}

// decode refuses an unknown field, since a misspelt filter would select too much.
func decode[T any](r *http.Request) (body T, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, fmt.Errorf("%w: %w", ops.ErrBadRequest, err)
	}
	return body, nil
}
