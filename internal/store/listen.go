package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outbox-relay/relay/internal/postgres"
)

// ListenerPatience is the longest that a Listener may go unused. The server ends the session after
// three times as long, which frees the lock of a frozen relay.
const ListenerPatience = 5 * time.Second

// sleepLock is the first half of the advisory lock that the insert trigger tests. The table's oid is the second.
const sleepLock = 1868722296

// Listener is the connection on which a sleeping relay is woken. It is not safe for concurrent use.
type Listener struct {
	conn  *pgx.Conn
	table uint32
	// asked is the time of the last statement. Notifications do not keep a session from idling out.
	asked time.Time
}

// Listen connects. Any of the listener's methods calls notified for each notification that arrives meanwhile.
func (s *Store) Listen(ctx context.Context, notified func()) (*Listener, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	config := s.pool.Config().ConnConfig
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { notified() }
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	l := &Listener{conn: conn}
	if err := l.subscribe(ctx, s); err != nil {
		l.Close()
		return nil, fmt.Errorf("listen: %w", err)
	}
	return l, nil
}

func (l *Listener) subscribe(ctx context.Context, s *Store) error {
	direct, err := postgres.Direct(ctx, l.conn)
	if err != nil {
		return err
	}
	if !direct {
		return ErrPooled
	}
	if err := l.conn.QueryRow(ctx, s.sql(`SELECT '"outbox".events'::regclass::oid`)).Scan(&l.table); err != nil {
		return err
	}
	_, err = l.conn.Exec(ctx, fmt.Sprintf(`SET idle_session_timeout = %d; LISTEN outbox_%d`, 3*ListenerPatience.Milliseconds(), l.table))
	return err
}

// Sleep asks writers to notify. It reports false while a transaction that will not do so is open.
// After true, a read finds everything that no notification will announce.
func (l *Listener) Sleep(ctx context.Context) (bool, error) {
	return l.ask(ctx, `SELECT pg_try_advisory_lock($1, $2::oid::integer)`, sleepLock, l.table)
}

// Wake undoes a Sleep that succeeded.
func (l *Listener) Wake(ctx context.Context) error {
	_, err := l.ask(ctx, `SELECT pg_advisory_unlock($1, $2::oid::integer)`, sleepLock, l.table)
	return err
}

// Ping finds out whether the connection still works.
func (l *Listener) Ping(ctx context.Context) error {
	_, err := l.ask(ctx, `SELECT true`)
	return err
}

// Wait returns after a notification. It pings meanwhile, since waiting alone would not notice a silent socket.
func (l *Listener) Wait(ctx context.Context) error {
	for {
		patient, cancel := context.WithDeadline(ctx, l.asked.Add(ListenerPatience))
		err := l.conn.PgConn().WaitForNotification(patient)
		cancel()
		if ctx.Err() != nil || !pgconn.Timeout(err) {
			return err
		}
		if err := l.Ping(ctx); err != nil {
			return err
		}
	}
}

func (l *Listener) ask(ctx context.Context, statement string, args ...any) (answer bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	l.asked = time.Now()
	err = l.conn.QueryRow(ctx, statement, args...).Scan(&answer)
	return answer, err
}

// Close ends the session, and with it the lock.
func (l *Listener) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.conn.Close(ctx) // The socket is closed either way.
}
