package web

import (
	"net/http"

	"github.com/outbox-relay/relay/internal/ops"
)

type overview struct {
	Source  string `json:"source"`
	Version string `json:"version"`
	// Access is admin for a request with the token, locked for one without, and counts if the relay has none.
	Access string     `json:"access"`
	Health ops.Health `json:"health"`
	// Status is nil without an outbox, and when Error says why it could not be read.
	Status *ops.Status `json:"status"`
	Error  string      `json:"error,omitempty"`
}

func (s *site) status(w http.ResponseWriter, r *http.Request) {
	o := overview{Source: s.board.Source, Version: s.board.Version, Access: s.access(r), Health: s.board.Health()}
	if s.board.Outbox != nil {
		status, err := s.board.Status.Read(r.Context())
		switch {
		case err != nil:
			o.Error = s.describe(r, err, "the outbox cannot be read")
		case s.isAdmin(r):
			o.Status = &status
		default:
			status.Relay, status.Reasons = nil, nil
			o.Status = &status
		}
	}
	respond(w, http.StatusOK, o)
}

func (s *site) queues(w http.ResponseWriter, r *http.Request) {
	picture, err := s.board.Queues.Read(r.Context())
	if !s.isAdmin(r) {
		picture = picture.Public()
	}
	answer := struct {
		ops.Picture
		Error string `json:"error,omitempty"`
	}{Picture: picture}
	if err != nil {
		answer.Error = s.describe(r, err, "the broker cannot be read")
	}
	respond(w, http.StatusOK, answer)
}

func (s *site) access(r *http.Request) string {
	switch {
	case s.token == "":
		return "counts"
	case s.isAdmin(r):
		return "admin"
	}
	return "locked"
}

// describe keeps the hosts and users that an error names from anyone without the token.
func (s *site) describe(r *http.Request, err error, public string) string {
	if s.isAdmin(r) {
		return err.Error()
	}
	return public
}
