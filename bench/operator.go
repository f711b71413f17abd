package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
)

const (
	adminToken  = "a-token-for-the-benchmark-only"
	lookingPace = 200 * time.Millisecond
)

// look is one thing that an operator asks, and how long each answer took.
type look struct {
	name  string
	ask   func(ctx context.Context, url string) error
	times report.Series
}

// operator goes round the commands and pages, five a second, while a relay delivers.
type operator struct{ looks []*look }

func newOperator(s *rig.Site, eventID string) operator {
	command := func(name string, args ...string) *look {
		return &look{name: name, ask: func(ctx context.Context, _ string) error { return s.Command(ctx, args...) }}
	}
	page := func(path string) *look {
		return &look{name: "`" + strings.Replace(path, eventID, "ID", 1) + "`", ask: func(ctx context.Context, url string) error { return get(ctx, url+path) }}
	}
	return operator{[]*look{
		command("`status`", "status"),
		command("`events list`", "events", "list"),
		command("`events show`", "events", "show", eventID),
		page("/metrics"), page("/api/status"), page("/api/queues"), page("/api/events?status=stuck"), page("/api/events/" + eventID),
	}}
}

// visit asks everything at least once, however soon the drain is done.
func (o operator) visit(ctx context.Context, url string, done <-chan struct{}) error {
	for errors.Is(get(ctx, url+"/healthz"), syscall.ECONNREFUSED) && !closed(done) {
		time.Sleep(10 * time.Millisecond)
	}
	pace := time.NewTicker(lookingPace)
	defer pace.Stop()
	for n := 0; n < len(o.looks) || !closed(done); n++ {
		l, start := o.looks[n%len(o.looks)], time.Now()
		if err := l.ask(ctx, url); err != nil {
			return err
		}
		l.times = append(l.times, millis(time.Since(start)))
		select {
		case <-pace.C:
		case <-done:
		}
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// lines holds the slowest answer to the target, since a cache makes most of them quick.
func (o operator) lines(title string) (lines []report.Line) {
	for _, l := range o.looks {
		lines = append(lines, report.Line{
			Workload: fmt.Sprintf("%s, slowest %s of %d", title, l.name, len(l.times)),
			Unit:     report.Millis, Relay: report.Series{slices.Max(l.times)}, Target: report.AtMost(200),
		})
	}
	return lines
}

func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return err
}
