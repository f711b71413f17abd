package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/outbox-relay/relay/chaos/check"
)

const (
	writers = 16
	// eventsPerCommit is the mean of what transact enqueues.
	eventsPerCommit = 9
)

type outcome int

const (
	rolledBack outcome = iota
	committed
	unknown
)

// writer is one connection of the application.
type writer struct {
	url      string
	random   *rand.Rand
	receipts *receipts
	conn     *pgx.Conn
}

// run makes a transaction for each turn, until turns is closed. It outlasts database crashes, and returns
// any error that leaves its connection open.
func (w *writer) run(ctx context.Context, turns <-chan struct{}) error {
	defer func() {
		if w.conn != nil {
			_ = w.conn.Close(ctx)
		}
	}()
	for range turns {
		if w.conn == nil || w.conn.IsClosed() {
			var err error
			if w.conn, err = pgx.Connect(ctx, w.url); err != nil {
				sleep(ctx, 100*time.Millisecond)
				continue
			}
		}
		if err := w.transact(ctx); err != nil && !w.conn.IsClosed() {
			return fmt.Errorf("write events: %w", err)
		}
	}
	return nil
}

func (w *writer) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *writer) transact(ctx context.Context) error {
	begin := "BEGIN"
	if w.chance(30) {
		begin += "; SET LOCAL synchronous_commit = off"
	}
	if _, err := w.conn.Exec(ctx, begin); err != nil {
		return err
	}
	slow := w.chance(2)
	var events []check.Event
	for _, key := range w.pickKeys(slow) {
		written, err := w.write(ctx, key, 1+w.random.IntN(8))
		if err != nil {
			return err
		}
		events = append(events, written...)
	}
	if slow {
		sleep(ctx, time.Duration(w.random.Int64N(int64(time.Second))))
	}
	o, err := w.finish(ctx)
	w.receipts.record(events, o)
	return err
}

// pickKeys returns keys in locking order. A slow transaction avoids the hot keys, or all would queue behind it.
func (w *writer) pickKeys(slow bool) []string {
	keys := make([]string, 1+w.random.IntN(3))
	for i := range keys {
		switch {
		case w.chance(10):
		case !slow && w.chance(5):
			keys[i] = fmt.Sprint("hot-", w.random.IntN(4))
		default:
			keys[i] = fmt.Sprint("account-", w.random.IntN(1000))
		}
	}
	slices.Sort(keys)
	return keys
}

const (
	bumpAccount = `INSERT INTO accounts AS a VALUES ($1, $2)
		ON CONFLICT (key) DO UPDATE SET version = a.version + $2 RETURNING version`
	recordEvents = `INSERT INTO ledger (key, id, version, sum) SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::bigint[])`
	viaInsert    = `INSERT INTO outbox.events (id, type, key, payload, exchange) VALUES ($1, 'account.changed', $2, $3, $4)`
	viaEnqueue   = `SELECT outbox.enqueue('account.changed', $3::text, id => $1, key => $2, exchange => $4)`
)

// write locks the key's account, and then enqueues its next count versions.
func (w *writer) write(ctx context.Context, key string, count int) ([]check.Event, error) {
	var last int64
	if key != "" {
		if err := w.conn.QueryRow(ctx, bumpAccount, key, count).Scan(&last); err != nil {
			return nil, err
		}
	}
	var batch pgx.Batch
	events := make([]check.Event, count)
	ids, versions, sums := make([]string, count), make([]int64, count), make([]int64, count)
	for i := range events {
		id, version := uuid.New().String(), last-int64(count-1-i)
		payload := fmt.Sprintf(`{"id": %q,  "version":%d, "note":"é\u0000%s"}`, id, version, strings.Repeat("x", w.random.IntN(300)))
		events[i] = check.Event{ID: id, Key: key, Version: version, Sum: check.Sum([]byte(payload))}
		statement, exchange := viaInsert, mainExchange
		if w.chance(50) {
			statement = viaEnqueue
		}
		if w.chance(2) {
			exchange = sideExchange
		}
		batch.Queue(statement, id, key, payload, exchange)
		ids[i], versions[i], sums[i] = id, version, int64(events[i].Sum)
	}
	batch.Queue(recordEvents, key, ids, versions, sums)
	return events, w.conn.SendBatch(ctx, &batch).Close()
}

// finish mostly commits. It may roll back, or send COMMIT and hang up without the answer.
func (w *writer) finish(ctx context.Context) (outcome, error) {
	if w.chance(10) {
		_, err := w.conn.Exec(ctx, "ROLLBACK")
		return rolledBack, err
	}
	if w.chance(1) {
		frontend := w.conn.PgConn().Frontend()
		frontend.Send(&pgproto3.Query{String: "COMMIT"})
		return unknown, errors.Join(frontend.Flush(), w.conn.Close(ctx))
	}
	if _, err := w.conn.Exec(ctx, "COMMIT"); err != nil {
		return unknown, err
	}
	return committed, nil
}
