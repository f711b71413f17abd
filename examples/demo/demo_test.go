package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/relay/internal/testenv"
)

func TestTheDemoTellsItsStoryStaysAndCleansUp(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r, w := io.Pipe()
	var demo errgroup.Group
	demo.Go(func() error {
		defer w.Close()
		return run(ctx, w, options{example: shop, stay: true})
	})
	var story string
	for lines := bufio.NewScanner(r); lines.Scan() && !strings.HasSuffix(lines.Text(), "' status"); {
		story += lines.Text() + "\n"
	}
	demo.Go(func() error {
		_, err := io.Copy(io.Discard, r)
		return err
	})
	if !assert.Contains(t, story, "Token:") {
		require.NoError(t, demo.Wait())
	}

	for _, line := range []string{
		"billing: order 1 order.created, attempt 1: done", "order 2 rolled back",
		"order 4 order.confirmed, attempt 2: done", "order 5 order.confirmed, attempt 3: rejected", "arrived, once:    [1 3 4 5]",
	} {
		assert.Contains(t, story, line)
	}
	assert.NotContains(t, story, "billing: order 2")

	printed := func(pattern string) string { return regexp.MustCompile(pattern).FindStringSubmatch(story)[1] }
	page, err := http.Get(printed(`Dashboard: (\S+)`))
	require.NoError(t, err)
	require.NoError(t, page.Body.Close())
	assert.Equal(t, http.StatusOK, page.StatusCode)
	db := testenv.Connect(t, printed(`RELAY_DATABASE_URL='(.+)'`))
	testenv.Eventually(t, "live traffic", func() (flows bool) {
		require.NoError(t, db.QueryRow(ctx, `SELECT count(*) > 10 FROM shop_invoices`).Scan(&flows))
		return flows
	})

	interrupt()
	require.NoError(t, demo.Wait())
	assert.Error(t, db.Ping(t.Context()), "the server is gone")
}

func TestEachExampleDoesWhatItSays(t *testing.T) {
	t.Parallel()
	jobs := make([]string, 9)
	for i := range jobs {
		jobs[i] = `worker N resized {"image":` + string(rune('1'+i)) + `}`
	}
	for example, want := range map[string][]string{
		"pubsub": {
			`mailer got user.registered {"user":1}`, `analytics got user.registered {"user":1}`, `analytics got user.renamed {"user":1}`,
		},
		"workqueue": jobs,
		"headers": {
			`review got invoice.issued {"invoice":1}`, `eu-business got invoice.issued {"invoice":2}`, `review got invoice.issued {"invoice":3}`,
		},
		"requestreply": {"air offers 4900 cents", "rail offers 1200 cents", "road offers 1800 cents", "best of 3 quotes: rail at 1200 cents"},
		"retry": {
			"flaky: attempt 1 failed", "flaky: attempt 2 succeeded", "gone: attempt 1 failed", "gone: attempt 2 failed", "gone: attempt 3 failed",
			"`relay dlq peek webhooks` shows the dead letter, and `relay dlq redrive webhooks` sends it again",
		},
	} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			db, vhost := testenv.NewBareDatabase(t), testenv.NewVhost(t)
			ctx, cancel := context.WithTimeout(t.Context(), 3*testenv.Patience)
			defer cancel()
			var out bytes.Buffer
			require.NoError(t, options{example: example}.perform(ctx, &out, db.URL, vhost.URL), &out)
			_, printed, _ := strings.Cut(out.String(), "$ go run ./examples/"+example+"\n")
			printed = regexp.MustCompile(`worker \d`).ReplaceAllString(strings.TrimSpace(printed), "worker N")
			assert.ElementsMatch(t, want, strings.Split(printed, "\n"))

			if example == "retry" {
				testenv.NewRelay(t, testenv.Env{"RELAY_AMQP_URL": vhost.URL, "RELAY_TOPOLOGY": options{example: example}.topology()}, "--no-outbox")
				assert.Equal(t, "gone", vhost.Collect(t, "webhooks.dlq").Wait(t, 1)[0].Headers["outbox-key"])
			}
		})
	}
}

func TestAnUnknownExampleStartsNothing(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	require.ErrorContains(t, run(t.Context(), &out, options{example: "absent"}), "examples/README.md")
	assert.Empty(t, out.String())
}
