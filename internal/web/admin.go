package web

import (
	"context"
	"fmt"
	"net/http"
	"time"
	"uuid"

	"go.uber.org/zap"

	"github.com/outbox-relay/relay/internal/ops"
	"github.com/outbox-relay/relay/internal/store"
)

const (
	listedEvents = 50
	shownPayload = 64 << 10
	readTimeout  = 5 * time.Second
)

type eventList struct {
	Events []store.Summary `json:"events"`
	More   bool            `json:"more"`
}

func (s *site) listEvents(r *http.Request) (list eventList, err error) {
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	filter := ops.Filter{Statuses: r.URL.Query()["status"], Key: r.URL.Query().Get("key")}
	list.Events, list.More, err = ops.List(ctx, s.board.Outbox, filter, listedEvents, false)
	return list, err
}

// shownEvent has its headers as text, which a browser's JSON parser would round to 53 bits.
type shownEvent struct {
	store.Detail
	Headers string `json:"headers,omitempty"`
}

func (s *site) showEvent(r *http.Request) (shownEvent, error) {
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return shownEvent{}, fmt.Errorf("%w: %w", ops.ErrBadRequest, err)
	}
	detail, err := s.board.Outbox.Inspect(ctx, id, shownPayload)
	return shownEvent{Detail: detail, Headers: string(detail.Headers)}, err
}

type outcome struct {
	Changed int64    `json:"changed"`
	Skipped []string `json:"skipped,omitempty"`
}

func (s *site) changeEvents(action ops.Action) func(*http.Request) (outcome, error) {
	return func(r *http.Request) (outcome, error) {
		filter, err := decode[ops.Filter](r)
		if err != nil {
			return outcome{}, err
		}
		if filter.IsZero() {
			return outcome{}, fmt.Errorf("%w: give ids, statuses, type, key, since or until", ops.ErrBadRequest)
		}
		plan, err := ops.NewPlan(r.Context(), s.board.Outbox, action, filter)
		if err != nil {
			return outcome{}, err
		}
		defer s.board.Status.Expire()
		changed, err := plan.Apply(r.Context(), func(int) {})
		return outcome{Changed: changed, Skipped: plan.Skipped}, s.audit(r, action.Name, changed, err)
	}
}

func (s *site) redrive(r *http.Request) (outcome, error) {
	body, err := decode[struct {
		Queue string `json:"queue"`
	}](r)
	if err != nil {
		return outcome{}, err
	}
	moved, err := s.board.Queues.Redrive(r.Context(), body.Queue)
	return outcome{Changed: int64(moved)}, s.audit(r, "redrive "+body.Queue, int64(moved), err)
}

// audit logs an action, and adds to its error how far it got.
func (s *site) audit(r *http.Request, action string, changed int64, err error) error {
	s.log.Info("operator action", zap.String("action", action), zap.Int64("changed", changed),
		zap.String("from", r.RemoteAddr), zap.Error(err))
	if err != nil && changed > 0 {
		return fmt.Errorf("stopped after %d: %w", changed, err)
	}
	return err
}
