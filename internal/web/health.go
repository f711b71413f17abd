package web

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const probeTimeout = 3 * time.Second

// healthz ignores both servers: restarting the relay does not bring one back.
func (s *site) healthz(w http.ResponseWriter, _ *http.Request) {
	if s.board.State().Wedged {
		http.Error(w, "the delivery loop has stopped turning: restart the relay", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *site) readyz(w http.ResponseWriter, _ *http.Request) {
	health := s.board.Health()
	if health.Ready {
		respond(w, http.StatusOK, health)
	} else {
		respond(w, http.StatusServiceUnavailable, health)
	}
}

// Probe fetches a health path from the relay that listens on addr. Any answer but 200 is an error.
func Probe(ctx context.Context, addr, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, http.NoBody)
	if err != nil {
		return "", err
	}
	// Dialling the listen address itself bypasses any HTTP_PROXY, and reaches this host for ":9640" too.
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	}}
	response, err := client.Do(request)
	if err != nil {
		return "", fmt.Errorf("no relay answers on %s; check that one runs with this RELAY_HTTP_ADDR: %w", addr, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 4096))
	answer := strings.TrimSpace(string(body))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %d: %s", path, response.StatusCode, answer)
	}
	return answer, err
}
