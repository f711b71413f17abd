package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/relay/chaos/check"
)

// The application's own tables. Updating an account locks it and so orders its events, and the ledger
// records each event in the transaction that enqueues it.
const createApplication = `
CREATE TABLE accounts (key text PRIMARY KEY, version bigint NOT NULL);
CREATE TABLE ledger (id text NOT NULL, key text NOT NULL, version bigint NOT NULL, sum bigint NOT NULL)`

// receipts is what the writers were told about their transactions. It is safe for concurrent use.
type receipts struct {
	mu           sync.Mutex
	acknowledged []check.Event
	rolledBack   int
	unknown      int
}

func (r *receipts) record(events []check.Event, o outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch o {
	case committed:
		r.acknowledged = append(r.acknowledged, events...)
	case rolledBack:
		r.rolledBack += len(events)
	case unknown:
		r.unknown += len(events)
	}
}

func (r *receipts) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.acknowledged)
}

// await returns once that many events are acknowledged.
func (r *receipts) await(ctx context.Context, events int) error {
	for before := r.count(); before < events; before = r.count() {
		if err := await(ctx, "a writer to commit", func() (bool, error) { return r.count() > before, nil }); err != nil {
			return err
		}
	}
	return nil
}

// settleLedger waits for transactions whose writers have left, which may yet commit.
func settleLedger(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `BEGIN; LOCK TABLE ledger; COMMIT`)
	return err
}

func readLedger(ctx context.Context, conn *pgx.Conn) ([]check.Event, error) {
	rows, _ := conn.Query(ctx, `SELECT id, key, version, sum FROM ledger`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[check.Event])
}

// checkKept fails if a crash took an acknowledged commit out of the ledger. The outbox makes each commit
// durable, even for a writer that did not ask. Call it once the writers have stopped.
func (r *receipts) checkKept(ledger []check.Event) error {
	kept := make(map[string]bool, len(ledger))
	for _, e := range ledger {
		kept[e.ID] = true
	}
	for _, e := range r.acknowledged {
		if !kept[e.ID] {
			return fmt.Errorf("a crash took back the acknowledged commit of event %s", e.ID)
		}
	}
	return nil
}
