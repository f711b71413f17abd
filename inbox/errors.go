package inbox

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrNotSetUp is Run's error for a database that has no inbox, or none that its role may use.
var ErrNotSetUp = errors.New("inbox: run `relay migrate --inbox` or inbox.Install on this database, " +
	"and inbox.grant_consumer for any role but the owner")

// diagnose takes the error of one of the inbox's own statements, and marks it if waiting cannot mend it.
func (c *Consumer) diagnose(err error) error {
	switch sqlState(err) {
	case "3F000", "42P01", "42883", "42501": // no such schema, table or function; no privilege
		return fmt.Errorf("%w: %w", ErrNotSetUp, err)
	case "25006": // read-only
		c.DB.Reset() // Pooled connections outlive a failover; new ones can find the primary.
	}
	return err
}

// isConflict reports a serialization failure or a deadlock.
func isConflict(err error) bool {
	state := sqlState(err)
	return state == "40001" || state == "40P01"
}

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}
