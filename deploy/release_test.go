//go:build release

package deploy_test

import (
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

const module = "github.com/outbox-relay/relay"

// doTheMainJob migrates and relays with binary, away from the checkout.
func doTheMainJob(t *testing.T, binary, topology string) (*testenv.Database, *testenv.Vhost) {
	db, vhost := testenv.NewBareDatabase(t), testenv.NewVhost(t)
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_TOPOLOGY"] = topology
	t.Chdir(t.TempDir())
	output(t, "", env, binary, "migrate")
	relay := testenv.NewRelayFrom(t, binary, env)
	relay.WaitReady(t)
	_, page := relay.Get(t, "/")
	assert.Contains(t, page, "<html")
	return db, vhost
}

func TestReleaseArchives(t *testing.T) {
	dist := t.TempDir()
	output(t, "..", testenv.Env{"VERSION": "v9.8.7"}, "scripts/dist", dist)
	for _, platform := range []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"} {
		name := "relay_v9.8.7_" + platform
		sum := sha256.Sum256([]byte(read(t, filepath.Join(dist, name+".tar.gz"))))
		assert.Contains(t, read(t, filepath.Join(dist, "checksums.txt")), fmt.Sprintf("%x *%s.tar.gz\n", sum, name))

		output(t, dist, nil, "tar", "-xzf", name+".tar.gz")
		binary := filepath.Join(dist, name, "relay")
		info, err := buildinfo.ReadFile(binary)
		require.NoError(t, err)
		system, arch, _ := strings.Cut(platform, "_")
		assert.Subset(t, info.Settings, []debug.BuildSetting{{Key: "GOOS", Value: system}, {Key: "GOARCH", Value: arch}, {Key: "CGO_ENABLED", Value: "0"}})
		if system == "linux" {
			file, err := elf.Open(binary)
			require.NoError(t, err)
			assert.Nil(t, file.Section(".interp"), "it needs no dynamic loader")
			require.NoError(t, file.Close())
		}
	}

	unpacked := filepath.Join(dist, "relay_v9.8.7_"+runtime.GOOS+"_"+runtime.GOARCH)
	assert.Contains(t, output(t, unpacked, nil, "./relay", "version"), "v9.8.7")
	db, vhost := doTheMainJob(t, filepath.Join(unpacked, "relay"), filepath.Join(unpacked, "topology.example.yaml"))
	requireDelivery(t, db, vhost)
}

const importer = `package main

import (
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/outbox-relay/relay/inbox"
	"github.com/outbox-relay/relay/outbox"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	ctx, stop := context.WithCancel(context.Background())
	db, err := pgxpool.New(ctx, os.Args[1])
	must(err)
	must(inbox.Install(ctx, db))
	must(pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		_, err := outbox.Enqueue(ctx, tx, outbox.Event{Type: "order.created", Payload: []byte("42")})
		return err
	}))
	must(inbox.Consumer{AMQPURL: os.Args[2], Queue: "billing", DB: db, Handle: func(_ context.Context, _ pgx.Tx, m inbox.Message) error {
		fmt.Print(string(m.Body))
		stop()
		return nil
	}}.Run(ctx))
}
`

// It installs the checkout's last commit, with git told to find the module's URL there.
func TestReleaseFromAGitURL(t *testing.T) {
	root, dir := testenv.Root(), t.TempDir()
	commit := "@" + strings.TrimSpace(output(t, root, nil, "git", "rev-parse", "HEAD"))
	fromGit := testenv.Env{
		"GOPRIVATE": module, "GIT_ALLOW_PROTOCOL": "file", "GIT_CONFIG_COUNT": "1",
		"GIT_CONFIG_KEY_0": "url.file://" + root + ".insteadOf", "GIT_CONFIG_VALUE_0": "https://" + module,
	}
	install := maps.Clone(fromGit)
	install["GOBIN"] = dir
	output(t, dir, install, "go", "install", module+"/cmd/relay"+commit)
	binary := filepath.Join(dir, "relay")
	assert.Regexp(t, `^relay v\d`, output(t, dir, nil, binary, "version"))
	db, vhost := doTheMainJob(t, binary, filepath.Join(root, "deploy", sampleTopology))

	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(importer), 0o600))
	output(t, dir, fromGit, "go", "mod", "init", "example.com/importer")
	output(t, dir, fromGit, "go", "get", module+"/outbox"+commit, module+"/inbox"+commit)
	assert.Equal(t, "42", output(t, dir, fromGit, "go", "run", ".", db.URL, vhost.URL))
	assert.NotRegexp(t, `zap|prometheus|cobra|otel/sdk`, read(t, filepath.Join(dir, "go.mod")))
}
