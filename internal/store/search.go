package store

import (
	"context"
	"fmt"
	"strings"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
)

// Search selects the rows of some shelves. Each other field that is set narrows it.
type Search struct {
	Shelves []Shelf
	IDs     []uuid.UUID
	Type    string
	Key     string
	// Since and Until bound created_at; Until is exclusive.
	Since, Until time.Time
}

func (q Search) args() pgx.NamedArgs {
	return pgx.NamedArgs{"ids": q.IDs, "type": q.Type, "key": q.Key, "since": q.Since, "until": q.Until}
}

// narrow returns the conditions besides the shelf's own, each with its AND.
func (q Search) narrow() string {
	var sql strings.Builder
	add := func(set bool, condition string) {
		if set {
			sql.WriteString(" AND " + condition)
		}
	}
	add(q.Type != "", `type = @type`)
	add(q.Key != "", `key = @key AND key <> ''`)
	add(!q.Since.IsZero(), `created_at >= @since`)
	add(!q.Until.IsZero(), `created_at < @until`)
	return sql.String()
}

// union selects columns from the matching rows. It reads each shelf in the order of its index, and puts tail
// after that ORDER BY.
func (q Search) union(columns, tail string) string {
	if len(q.IDs) > 0 {
		return `SELECT ` + columns + ` FROM "outbox".events WHERE id = ANY (@ids) AND ` + onShelves(q.Shelves) + q.narrow()
	}
	parts := make([]string, len(q.Shelves))
	for i, shelf := range q.Shelves {
		where, order := shelf.where()+q.narrow(), "seq"
		if shelf.Done() && q.Key == "" {
			order = doneAt
		}
		// An event is not finished before it is written, so the scan can stop there.
		if shelf.Done() && !q.Since.IsZero() {
			where += ` AND ` + doneAt + ` >= @since`
		}
		parts[i] = fmt.Sprintf(`(SELECT %s FROM "outbox".events WHERE %s ORDER BY %s %s)`, columns, where, order, tail)
	}
	return strings.Join(parts, " UNION ALL ")
}

// onShelves tests a row that was found by its id. No index matches it, so none can displace the primary key.
func onShelves(shelves []Shelf) string {
	names := make([]string, len(shelves))
	for i, shelf := range shelves {
		names[i] = string(shelf.Status) + string(shelf.Wait)
	}
	return `concat(status, CASE status WHEN 'pending' THEN waits_for END) IN ('` + strings.Join(names, `', '`) + `')`
}

// List returns up to limit matching rows from the start of the outbox, or from its end, in that order.
func (s *Store) List(ctx context.Context, q Search, newestFirst bool, limit int) (found []Summary, err error) {
	tail := fmt.Sprintf("ASC LIMIT %d", limit)
	if newestFirst {
		tail = fmt.Sprintf("DESC LIMIT %d", limit)
	}
	sql := s.sql(`SELECT * FROM (` + q.union(summaryColumns, tail) + `) found ORDER BY seq ` + tail)
	err = s.onIndexes(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, sql, q.args()) // CollectRows returns the error.
		found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Summary])
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list events: %w", err)
	}
	return found, nil
}

// Match returns the id of every matching row, in seq order. A long change works from this list, and so needs
// no long transaction and never meets a row twice.
func (s *Store) Match(ctx context.Context, q Search) (ids []uuid.UUID, err error) {
	sql := s.sql(`SELECT id FROM (` + q.union("id, seq", "") + `) found ORDER BY seq`)
	err = s.onIndexes(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, sql, q.args()) // CollectRows returns the error.
		ids, err = pgx.CollectRows(rows, pgx.RowTo[uuid.UUID])
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("find events: %w", err)
	}
	return ids, nil
}
