package deploy_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/outbox-relay/relay/internal/testenv"
)

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

type container struct {
	Args          []string
	RestartPolicy string `yaml:"restartPolicy"`
	Liveness      *probe `yaml:"livenessProbe"`
	Readiness     *probe `yaml:"readinessProbe"`
	Startup       *probe `yaml:"startupProbe"`
	Env           []struct {
		Name, Value string
		From        struct {
			Secret struct{ Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Mounts []struct {
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type pod struct {
	Init       []container `yaml:"initContainers"`
	Containers []container
}

// podOf returns the pod template of a file's first object.
func podOf(t *testing.T, file string) pod {
	var workload struct {
		Spec struct{ Template struct{ Spec pod } }
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "kubernetes/"+file)), &workload))
	return workload.Spec.Template.Spec
}

// settings resolves the environment against a Secret, and a ConfigMap that holds the sample topology.
func (c container) settings(secret map[string]string) testenv.Env {
	env := testenv.Env{}
	for _, v := range c.Env {
		env[v.Name] = v.Value + secret[v.From.Secret.Key]
		for _, mount := range c.Mounts {
			env[v.Name] = strings.Replace(env[v.Name], mount.Path+"/topology.yaml", sampleTopology, 1)
		}
	}
	return env
}

func (p probe) passes(t *testing.T, relay *testenv.Relay) bool {
	status, _ := relay.Get(t, p.HTTPGet.Path)
	return status == http.StatusOK
}

func TestTheDeploymentBecomesReadyOnceTheJobHasRun(t *testing.T) {
	t.Parallel()
	db, vhost := testenv.NewBareDatabase(t), testenv.NewVhost(t)
	secret := map[string]string{"database-url": db.URL, "owner-database-url": db.URL, "amqp-url": vhost.URL}
	job, c := podOf(t, "migrate.yaml").Containers[0], podOf(t, "standalone.yaml").Containers[0]

	replicas := []*testenv.Relay{startRelay(t, c.settings(secret), c.Args), startRelay(t, c.settings(secret), c.Args)}
	for _, relay := range replicas {
		testenv.Eventually(t, "the liveness probe", func() bool { return c.Liveness.passes(t, relay) })
		assert.False(t, c.Readiness.passes(t, relay))
	}
	testenv.MustCLI(t, job.settings(secret), job.Args...)
	for _, relay := range replicas {
		testenv.Eventually(t, "the readiness probe", func() bool { return c.Readiness.passes(t, relay) })
	}
	requireDelivery(t, db, vhost)
}

func TestABrokerOutageLeavesTheSidecarsPodInService(t *testing.T) {
	t.Parallel()
	c := podOf(t, "sidecar.yaml").Init[0]
	assert.Equal(t, "Always", c.RestartPolicy, "only a native sidecar outlives the application")
	assert.Nil(t, c.Readiness)
	assert.Nil(t, c.Startup)

	db, vhost := testenv.NewDatabase(t), testenv.NewVhost(t)
	broker, url := testenv.NewProxy(t, vhost.URL)
	broker.Refuse()
	relay := startRelay(t, c.settings(map[string]string{"database-url": db.URL, "amqp-url": url}), c.Args)
	testenv.Eventually(t, "several failed connections", func() bool { return broker.Accepted() > 3 })
	testenv.Eventually(t, "the liveness probe", func() bool { return c.Liveness.passes(t, relay) })
	broker.Restore()
	requireDelivery(t, db, vhost)
}
