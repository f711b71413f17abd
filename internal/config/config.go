// Package config reads the relay's settings from the environment.
package config

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"
	"go.uber.org/zap/zapcore"

	"github.com/outbox-relay/relay/migrations"
)

// Config is every setting. Each tag holds the whole name, because with a prefix envconfig would also
// read the unprefixed one.
type Config struct {
	DatabaseURL     Secret        `envconfig:"RELAY_DATABASE_URL"`
	DatabaseURLFile string        `envconfig:"RELAY_DATABASE_URL_FILE"`
	AMQPURL         Secret        `envconfig:"RELAY_AMQP_URL"`
	AMQPURLFile     string        `envconfig:"RELAY_AMQP_URL_FILE"`
	Schema          string        `envconfig:"RELAY_SCHEMA" default:"outbox"`
	Exchange        string        `envconfig:"RELAY_EXCHANGE" default:"events"`
	Source          string        `envconfig:"RELAY_SOURCE"`
	Topology        string        `envconfig:"RELAY_TOPOLOGY"`
	Listen          bool          `envconfig:"RELAY_LISTEN" default:"true"`
	PollInterval    time.Duration `envconfig:"RELAY_POLL_INTERVAL" default:"250ms"`
	MaxMessageBytes Bytes         `envconfig:"RELAY_MAX_MESSAGE_BYTES" default:"16MiB"`
	AllowUnrouted   Patterns      `envconfig:"RELAY_ALLOW_UNROUTED"`
	Retention       time.Duration `envconfig:"RELAY_RETENTION" default:"168h"`
	Format          Format        `envconfig:"RELAY_FORMAT" default:"raw"`
	HTTPAddr        string        `envconfig:"RELAY_HTTP_ADDR" default:"127.0.0.1:9640"`
	AdminToken      Secret        `envconfig:"RELAY_ADMIN_TOKEN"`
	AdminTokenFile  string        `envconfig:"RELAY_ADMIN_TOKEN_FILE"`
	LogLevel        zapcore.Level `envconfig:"RELAY_LOG_LEVEL" default:"info"`
	LogFormat       string        `envconfig:"RELAY_LOG_FORMAT" default:"json"`
}

const prefix = "RELAY_"

// Load reads and checks the settings. An error names the variable and holds no secret. The two URLs are
// left to the packages that connect with them.
func Load() (Config, error) {
	// envconfig counts an empty variable as set, and here it means the default.
	for _, name := range Names() {
		if strings.TrimSpace(os.Getenv(name)) == "" {
			if err := os.Unsetenv(name); err != nil {
				return Config{}, err
			}
		}
	}
	var c Config
	if err := envconfig.Process("", &c); err != nil {
		return Config{}, explain(err)
	}
	err := errors.Join(
		c.DatabaseURL.load("RELAY_DATABASE_URL", c.DatabaseURLFile),
		c.AMQPURL.load("RELAY_AMQP_URL", c.AMQPURLFile),
		c.AdminToken.load("RELAY_ADMIN_TOKEN", c.AdminTokenFile),
		c.validate(),
	)
	return c, err
}

// explain rewords a parse error without its value, which could be a secret in the wrong variable.
func explain(err error) error {
	var parse *envconfig.ParseError
	if !errors.As(err, &parse) {
		return err
	}
	return fmt.Errorf("%s must be %s", parse.KeyName, map[string]string{
		"bool":          "true or false",
		"time.Duration": "a duration such as 250ms, 90m or 168h (the largest unit is h)",
		"config.Bytes":  "a size from 1 byte to 512MiB, such as 1048576 or 16MiB",
		"config.Format": "raw, envelope or cloudevents",
		"zapcore.Level": "debug, info, warn or error",
	}[parse.TypeName])
}

func (c Config) validate() error {
	var problems []error
	require := func(ok bool, problem string) {
		if !ok {
			problems = append(problems, errors.New(problem))
		}
	}
	if err := migrations.ValidateSchema(c.Schema); err != nil {
		problems = append(problems, fmt.Errorf("RELAY_SCHEMA: %w", err))
	}
	require(len(c.Exchange) <= 255, "RELAY_EXCHANGE must be at most 255 bytes")
	require(len(c.Source) <= 255, "RELAY_SOURCE must be at most 255 bytes")
	require(c.PollInterval >= time.Millisecond, "RELAY_POLL_INTERVAL must be at least 1ms")
	require(c.Retention >= 0, "RELAY_RETENTION must not be negative")
	require(isAddress(c.HTTPAddr), "RELAY_HTTP_ADDR must be host:port or :port, such as 127.0.0.1:9640")
	require(slices.Contains([]string{"json", "console"}, c.LogFormat), "RELAY_LOG_FORMAT must be json or console")
	return errors.Join(problems...)
}

func isAddress(addr string) bool {
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return false
	}
	_, err = net.LookupPort("tcp", port)
	return err == nil
}
