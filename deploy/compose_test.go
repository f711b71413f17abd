package deploy_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/outbox-relay/relay/internal/testenv"
)

type service struct {
	Image       string
	Command     []string
	Environment testenv.Env
	Profiles    []string
	Healthcheck struct{ Test []string }
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP string `yaml:"host_ip"`
	}
}

// composeServices has Compose validate the file, and returns what it makes of it.
func composeServices(t *testing.T) map[string]service {
	var stack struct{ Services map[string]service }
	env := testenv.Env{"POSTGRES_PASSWORD": "first", "RABBITMQ_PASSWORD": "second"}
	require.NoError(t, yaml.Unmarshal([]byte(output(t, "..", env, "docker-compose", "--profile", "demo", "config")), &stack))
	require.Len(t, stack.Services, 6)
	return stack.Services
}

func TestComposeIsPinnedPersistentAndOnLoopback(t *testing.T) {
	t.Parallel()
	services := composeServices(t)
	for name, s := range services {
		for _, port := range s.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		assert.Equal(t, name == "orders" || name == "billing", len(s.Profiles) > 0, name)
	}
	for _, name := range []string{"postgres", "rabbitmq"} {
		assert.Regexp(t, `:\d+\.\d+`, services[name].Image)
		assert.Equal(t, "volume", services[name].Volumes[0].Type)
		assert.NotEmpty(t, services[name].Healthcheck.Test)
	}
}

func TestComposeCommandsWorkTogether(t *testing.T) {
	t.Parallel()
	services, db, vhost := composeServices(t), testenv.NewBareDatabase(t), testenv.NewVhost(t)
	postgres, rabbit, mount := services["postgres"].Environment, services["rabbitmq"].Environment, services["relay"].Volumes[0]
	// A URL is replaced only if it would reach the stack's own server.
	local := strings.NewReplacer(
		fmt.Sprintf("postgres://%s:%s@postgres:5432/%s?sslmode=disable", postgres["POSTGRES_USER"], postgres["POSTGRES_PASSWORD"], postgres["POSTGRES_DB"]), db.URL,
		fmt.Sprintf("amqp://%s:%s@rabbitmq:5672/", rabbit["RABBITMQ_DEFAULT_USER"], rabbit["RABBITMQ_DEFAULT_PASS"]), vhost.URL,
		mount.Target, mount.Source)
	settings := func(name string) testenv.Env {
		env := testenv.Env{}
		for variable, value := range services[name].Environment {
			env[variable] = local.Replace(value)
		}
		require.Subset(t, env, testenv.Env{"RELAY_DATABASE_URL": db.URL, "RELAY_AMQP_URL": vhost.URL})
		return env
	}

	testenv.MustCLI(t, settings("migrate"), services["migrate"].Command...)
	relay := startRelay(t, settings("relay"), services["relay"].Command)
	check := services["relay"].Healthcheck.Test
	require.Equal(t, []string{"CMD", "relay"}, check[:2])
	testenv.Eventually(t, "the health check to pass", func() bool {
		return testenv.CLI(t, testenv.Env{"RELAY_HTTP_ADDR": testenv.Addr(relay.URL)}, check[2:]...).Code == 0
	})

	programs := t.TempDir()
	output(t, "..", nil, "go", "build", "-buildvcs=false", "-o", programs, "./examples/shop/...")
	for _, name := range []string{"orders", "billing"} {
		command := services[name].Command
		process, err := testenv.StartProcess(testenv.RelayCommand(t.Context(), filepath.Join(programs, command[0]), settings(name), command[1:]...))
		require.NoError(t, err)
		t.Cleanup(process.Kill)
		process.WaitLog(t, "order 3 ")
	}
}
