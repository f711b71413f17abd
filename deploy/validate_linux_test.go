//go:build release

package deploy_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestReleaseSystemdAcceptsTheUnit(t *testing.T) {
	binary, err := testenv.RelayBinary()
	require.NoError(t, err)
	unit := filepath.Join(t.TempDir(), "relay.service")
	content := strings.Replace(read(t, "systemd/relay.service"), "/usr/local/bin/relay", binary, 1)
	require.NoError(t, os.WriteFile(unit, []byte(content), 0o644))

	complaints, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", unit).CombinedOutput()
	require.NoError(t, err, "%s", complaints)
	assert.NotContains(t, string(complaints), "relay.service")
	output(t, "", nil, "systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
}

func TestReleaseKubernetesAcceptsTheManifests(t *testing.T) {
	kubectl := startAPIServer(t)
	complaints, err := kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
	require.NoError(t, err, complaints)
	for _, file := range []string{"migrate.yaml", "standalone.yaml", "sidecar.yaml"} {
		answer, err := kubectl("create", "--validate=strict", "-f", "kubernetes/"+file)
		require.NoError(t, err, answer)
		assert.Contains(t, answer, "created")
		if file == "sidecar.yaml" {
			assert.NotContains(t, answer, `"relay"`, "only the application's placeholder may fall short of the restricted profile")
		} else {
			assert.NotContains(t, answer, "Warning")
		}
	}
}

// startAPIServer runs a control plane with no nodes, on loopback, and returns a kubectl for it alone.
func startAPIServer(t *testing.T) func(args ...string) (string, error) {
	dir, token, keys := t.TempDir(), rand.Text(), testenv.NewAuthority(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokens"), []byte(token+",admin,1,system:masters\n"), 0o600))
	var ports [3]int
	for i := range ports {
		var err error
		ports[i], err = testenv.ReservePort()
		require.NoError(t, err)
	}
	etcd, peer := fmt.Sprint("http://127.0.0.1:", ports[0]), fmt.Sprint("http://127.0.0.1:", ports[1])
	for _, command := range [][]string{
		{
			"etcd", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
		},
		{
			"kube-apiserver", "--etcd-servers", etcd, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", ports[2]),
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--cert-dir=.", "--token-auth-file=tokens",
			"--authorization-mode=RBAC", "--service-account-issuer=test",
			"--service-account-key-file", keys.CertFile, "--service-account-signing-key-file", keys.KeyFile,
		},
	} {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = dir
		process, err := testenv.StartProcess(cmd)
		require.NoError(t, err)
		t.Cleanup(func() {
			process.Kill()
			if t.Failed() {
				t.Log(process.Logs())
			}
		})
	}
	kubectl := func(args ...string) (string, error) {
		answer, err := exec.CommandContext(t.Context(), "kubectl", append(args, "--kubeconfig", os.DevNull, "--cache-dir", dir, "--token", token,
			fmt.Sprint("--server=https://127.0.0.1:", ports[2]), "--certificate-authority", filepath.Join(dir, "apiserver.crt"))...).CombinedOutput()
		return string(answer), err
	}
	testenv.Eventually(t, "the API server", func() bool {
		_, err := kubectl("get", "namespace", "default")
		return err == nil
	})
	return kubectl
}
