// Package testenv provides real servers, faults and relay processes to tests, benchmarks and the demo.
//
// It has two layers. Functions that take a context return errors, and the caller closes what they
// start. Functions that take a testing.TB, mostly named New, fail the test and clean up after it.
//
// Tests share one PostgreSQL and one RabbitMQ, in which NewDatabase and NewVhost give each a place of
// its own. A test that stops or reconfigures a server starts a private one. Server programs are
// found on PATH, which scripts/with-tools prepares.
package testenv

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// The variables that the withservers command exports, to say where the shared servers are.
const (
	EnvPostgresURL   = "TESTENV_POSTGRES_URL"
	EnvAMQPURL       = "TESTENV_AMQP_URL"
	EnvManagementURL = "TESTENV_MANAGEMENT_URL"
)

// SharedPostgres returns the PostgreSQL server that all tests share.
func SharedPostgres() (PostgresAdmin, error) {
	url, err := sharedURL(EnvPostgresURL)
	return PostgresAdmin{URL: url}, err
}

// SharedRabbitMQ returns the broker that all tests share.
func SharedRabbitMQ() (RabbitMQAdmin, error) {
	url, err := sharedURL(EnvAMQPURL)
	if err != nil {
		return RabbitMQAdmin{}, err
	}
	management, err := sharedURL(EnvManagementURL)
	return RabbitMQAdmin{URL: url, ManagementURL: management}, err
}

func sharedURL(name string) (string, error) {
	url := os.Getenv(name)
	if url == "" {
		return "", fmt.Errorf("%s is not set: run `make test`, or prefix the command with scripts/with-servers", name)
	}
	return url, nil
}

// Root returns the directory of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// UniqueName returns prefix with a random suffix that is safe in SQL, AMQP and URLs.
func UniqueName(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:12])
}
