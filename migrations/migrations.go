// Package migrations holds the outbox schema as numbered SQL files, and applies them.
//
// The files are plain SQL for the schema "outbox" and record their own version, so psql or another
// migration tool can run them just as well.
package migrations

import (
	"embed"
	"errors"
	"io/fs"
	"regexp"
	"strings"
)

// DefaultSchema is the schema that the files name.
const DefaultSchema = "outbox"

//go:embed *.sql
var files embed.FS

// Migration is one SQL file.
type Migration struct {
	Version int
	Name    string
	SQL     string
}

// All returns every migration in order, rewritten for schema.
func All(schema string) ([]Migration, error) {
	if err := ValidateSchema(schema); err != nil {
		return nil, err
	}
	var all []Migration
	for i, name := range names() {
		sql, err := files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		all = append(all, Migration{Version: i + 1, Name: name, SQL: InSchema(string(sql), schema)})
	}
	return all, nil
}

// Latest is the version of the newest migration.
func Latest() int { return len(names()) }

func names() []string {
	names, _ := fs.Glob(files, "*.sql") // Glob fails only on a malformed pattern.
	return names
}

// The name ends up inside identifiers, string literals and format strings, so it is limited to
// characters that need no escaping in any of them.
var schemaName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`)

// ValidateSchema reports whether name can be an outbox's schema.
func ValidateSchema(name string) error {
	if !schemaName.MatchString(name) || strings.HasPrefix(name, "pg_") {
		return errors.New("a schema name has up to 63 letters, digits, _ or -, and starts with neither a digit, - nor pg_")
	}
	return nil
}

// InSchema rewrites SQL that names the schema as "outbox", in double quotes, for a schema that
// passed ValidateSchema.
func InSchema(sql, schema string) string {
	return strings.ReplaceAll(sql, `"`+DefaultSchema+`"`, `"`+schema+`"`)
}
