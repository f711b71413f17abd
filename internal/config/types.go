package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
)

// Secret is a setting that never prints. Convert it to a string to use it.
type Secret string

// String implements fmt.Stringer.
func (Secret) String() string { return "[redacted]" }

// MarshalText implements encoding.TextMarshaler.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// load takes the secret from file if one is named, and drops what editors put around a line.
func (s *Secret) load(name, file string) error {
	if file != "" {
		if *s != "" {
			return fmt.Errorf("set %s or %s_FILE, not both", name, name)
		}
		content, err := os.ReadFile(file) //nolint:gosec // The operator names the file.
		if err != nil {
			// The path is left out: it may be the secret itself, set in the wrong variable.
			return fmt.Errorf("%s_FILE: cannot read the file: %w", name, errors.Unwrap(err))
		}
		*s = Secret(content)
	}
	*s = Secret(strings.TrimSpace(strings.TrimPrefix(string(*s), "\ufeff")))
	if strings.ContainsRune(string(*s), 0) {
		return fmt.Errorf("%s_FILE: save the file as UTF-8", name)
	}
	return nil
}

// Bytes is a size, written as a number or with a unit.
type Bytes int

// Decode implements envconfig.Decoder. The upper bound is the most that RabbitMQ can be set to take.
func (b *Bytes) Decode(value string) error {
	n, err := humanize.ParseBytes(value)
	if err != nil || n < 1 || n > 512<<20 {
		return errors.New("not a valid size")
	}
	*b = Bytes(n)
	return nil
}

// Patterns is a list of topic patterns, written with commas or spaces between them.
type Patterns []string

// Decode implements envconfig.Decoder.
func (p *Patterns) Decode(value string) error {
	*p = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return nil
}

// Format is how a payload is wrapped in a message body.
type Format string

// The formats.
const (
	FormatRaw         Format = "raw"
	FormatEnvelope    Format = "envelope"
	FormatCloudEvents Format = "cloudevents"
)

// Decode implements envconfig.Decoder.
func (f *Format) Decode(value string) error {
	*f = Format(strings.ToLower(value))
	if !slices.Contains([]Format{FormatRaw, FormatEnvelope, FormatCloudEvents}, *f) {
		return errors.New("unknown format")
	}
	return nil
}
