package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/outbox-relay/relay/internal/testenv"
)

const relays = 3

// node is the place of one relay: its own ways to the two servers, and the processes that have run there.
type node struct {
	binary               string
	env                  testenv.Env
	toDatabase, toBroker *testenv.Proxy
	relay                *testenv.Relay
	history              []*testenv.Relay
}

func (w *world) addNode(binary string) (err error) {
	n := &node{binary: binary}
	if n.toDatabase, err = testenv.StartProxy(testenv.Addr(w.databaseURL)); err != nil {
		return err
	}
	w.closers = append(w.closers, n.toDatabase)
	if n.toBroker, err = testenv.StartProxy(testenv.Addr(w.rabbit.URL)); err != nil {
		return err
	}
	w.closers = append(w.closers, n.toBroker)
	n.env = testenv.Env{"RELAY_DATABASE_URL": n.toDatabase.URL(w.databaseURL), "RELAY_AMQP_URL": n.toBroker.URL(w.rabbit.URL)}
	w.nodes = append(w.nodes, n)
	return n.start()
}

func (n *node) start() error {
	relay, err := testenv.StartRelay(n.binary, n.env)
	if err == nil {
		n.relay, n.history = relay, append(n.history, relay)
	}
	return err
}

// stop demands a clean exit, which a process can only give once it has started up.
func (n *node) stop(ctx context.Context) error {
	err := await(ctx, "a relay to answer over HTTP", func() (bool, error) { return true, n.ping(ctx) })
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return n.relay.Stop(ctx)
}

func (n *node) ping(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.relay.URL+"/healthz", http.NoBody)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// checkAlive is for between faults, when no relay has a reason to be gone.
func (n *node) checkAlive() error {
	if n.relay.Exited() {
		return fmt.Errorf("relay %d exited by itself", n.relay.PID())
	}
	return nil
}

// checkLogs finds the crashes and races of processes that a fault ended before anyone noticed.
func (n *node) checkLogs() (err error) {
	for _, relay := range n.history {
		for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
			if _, report, found := strings.Cut("\n"+relay.Logs(), sign); found {
				err = errors.Join(err, fmt.Errorf("relay %d reported %s%.3000s", relay.PID(), sign, report))
			}
		}
	}
	return err
}
