package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/config"
)

func load(t *testing.T, env map[string]string) (config.Config, error) {
	t.Helper()
	for _, name := range config.Names() {
		t.Setenv(name, "")
	}
	for name, value := range env {
		t.Setenv(name, value)
	}
	return config.Load()
}

func TestEmptyAndUnprefixedMeanTheDefault(t *testing.T) {
	c, err := load(t, map[string]string{"SCHEMA": "other", "DATABASE_URL": "postgres://other", "RELAY_RETENTION": " "})
	require.NoError(t, err)
	require.Equal(t, "outbox", c.Schema)
	require.Empty(t, c.DatabaseURL)
	require.True(t, c.Listen)
	require.Equal(t, 168*time.Hour, c.Retention)
	require.EqualValues(t, 16<<20, c.MaxMessageBytes)
}

func TestBadValueNamesTheVariableAndNotTheValue(t *testing.T) {
	for _, name := range []string{
		"RELAY_SCHEMA", "RELAY_LISTEN", "RELAY_POLL_INTERVAL", "RELAY_MAX_MESSAGE_BYTES", "RELAY_RETENTION", "RELAY_FORMAT",
		"RELAY_HTTP_ADDR", "RELAY_LOG_LEVEL", "RELAY_LOG_FORMAT", "RELAY_AMQP_URL_FILE",
	} {
		_, err := load(t, map[string]string{name: "amqp://user:hunter2@host"})
		require.ErrorContains(t, err, name)
		require.NotContains(t, err.Error(), "hunter2")
		require.False(t, strings.HasSuffix(err.Error(), "must be "), err)
	}
}

func TestSecretFileAsAnEditorSavesIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte("\ufeffhunter2\r\n"), 0o600))
	c, err := load(t, map[string]string{"RELAY_ADMIN_TOKEN_FILE": file})
	require.NoError(t, err)
	require.Equal(t, "hunter2", string(c.AdminToken))
	require.NotContains(t, fmt.Sprintf("%v %+v", c, c), "hunter2")

	_, err = load(t, map[string]string{"RELAY_ADMIN_TOKEN_FILE": file, "RELAY_ADMIN_TOKEN": "other"})
	require.ErrorContains(t, err, "not both")
}

func TestUnknownNamesSpareKubernetes(t *testing.T) {
	for name, value := range map[string]string{
		"RELAY_EXCHANG": "x", "RELAY_SERVICE_HOST": "192.0.2.1", "RELAY_SERVICE_PORT_HTTP": "9640", "RELAY_PORT": "tcp://192.0.2.1:9640",
		"RELAY_PORT_9640_TCP_ADDR": "192.0.2.1", "RELAY_METRICS_SERVICE_PORT": "9640",
	} {
		t.Setenv(name, value)
	}
	require.Equal(t, []config.Unknown{{Name: "RELAY_EXCHANG", Nearest: "RELAY_EXCHANGE"}}, config.UnknownNames())
}

func TestSettingsPageIsTrue(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(RELAY_\\w+)` \\| (?:`([^`]*)`)?").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = row[2]
	}
	actual := map[string]string{}
	for field := range reflect.TypeFor[config.Config]().Fields() {
		actual[field.Tag.Get("envconfig")] = field.Tag.Get("default")
	}
	require.Equal(t, actual, documented)
}
