package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

// tab is a page in a real Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(1280, 1100),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(testenv.Patience))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx), "start Chromium")
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testenv.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b tab) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, script)
	return result
}

func (b tab) until(condition string) {
	b.t.Helper()
	testenv.Eventually(b.t, condition, func() bool { return b.eval(condition) == "true" })
}

func (b tab) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.innerText.includes(%q))`, selector, text))
}

// press finds and clicks a button in one step, since a refresh may replace it at any time.
func (b tab) press(within, label string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility() && e.innerText === %q)
		.slice(0, 1).map(e => e.click()).length === 1`, within+" button", label))
}

func TestDashboardInChromium(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	db, vhost := testenv.NewDatabase(t), testenv.NewVhost(t)
	env := testenv.RelayEnv(db, vhost)
	env["RELAY_TOPOLOGY"], env["RELAY_ADMIN_TOKEN"], env["RELAY_SOURCE"] = sampleTopology(), token, markup
	db.Exec(t, `INSERT INTO outbox.events (type, key, last_error, payload, headers, status) VALUES
		($1::text, $1::text, $1::text, to_json($1::text), jsonb_build_object($1::text, 9007199254740993), 'failed'),
		('order.created', 'b', 'too large', '{}', NULL, 'failed')`, markup)
	relay := testenv.NewRelay(t, env)
	relay.WaitReady(t)
	require.NoError(t, vhost.Channel(t).Publish("", "billing.dlq", false, false, amqp.Publishing{MessageId: "dead"}))
	billing := vhost.Collect(t, "billing")
	failed := func() int {
		return testenv.Value[int](t, db, `SELECT count(*) FROM outbox.events WHERE status = 'failed'`)
	}

	b := newTab(t)
	b.do(chromedp.Navigate(relay.URL))
	b.sees("#verdict", "2 events failed, 1 dead letter")
	b.sees(`[data-node="retry billing"]`, "1s, 10s, 1m")
	b.sees(`[data-node="dlq billing"] b`, "1")
	b.until(`document.querySelectorAll(".chart .trace").length >= 2`)
	assert.NotRegexp(t, "too large|Redrive", b.eval("document.body.textContent"))

	b.do(chromedp.SendKeys(chromedp.CSS("#token"), "wrong\r"))
	b.sees("#toast", "RELAY_ADMIN_TOKEN")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))
	b.sees("#reasons", markup)
	b.press("#events", markup)
	b.sees("#detail pre", "<script>window.ran=1</script>")
	b.sees("#detail dd", "9007199254740993")
	assert.Equal(t, "undefined,0", b.eval(`[typeof window.ran, document.querySelectorAll("img[src=x], body script").length]`))
	b.press("#detail", "Close")

	b.press("#events tr:first-child", "Discard")
	b.press("#confirm", "Cancel")
	assert.Equal(t, 2, failed())
	b.press("#events tr:first-child", "Discard")
	b.press("#confirm", "Discard")
	b.sees("#toast", "Discarded 1 event.")
	b.sees("#events tr:first-child", "too large")
	b.press("#events", "Retry")
	assert.Equal(t, "order.created", billing.Wait(t, 1)[0].Type)
	b.press("#picture", "Redrive")
	b.press("#confirm", "Redrive")
	billing.WaitFor(t, "dead")
	b.sees("#verdict", "Nothing is stuck")
	b.do(chromedp.SendKeys(chromedp.CSS("#key"), "b\r"))
	b.sees("#events", "sent")
	for url := range strings.SplitSeq(b.eval(`performance.getEntriesByType("resource").map(e => e.name)`), ",") {
		assert.True(t, strings.HasPrefix(url, relay.URL), "fetched from outside: %s", url)
	}

	db.Exec(t, `INSERT INTO outbox.events (type, payload, status) VALUES ('t', '{}', 'failed')`)
	postFromAnotherSite(b, relay.URL+"/api/events/discard")
	assert.Equal(t, 1, failed())

	b.do(chromedp.Navigate(relay.URL))
	b.sees("#bulk", "Retry all")
	require.NoError(t, relay.Stop(t.Context()))
	b.sees("#verdict", "does not answer")
}

// postFromAnotherSite does so in a tab that is unlocked for the dashboard, both without the token and with it.
func postFromAnotherSite(b tab, url string) {
	b.t.Helper()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") }))
	b.t.Cleanup(other.Close)
	b.do(chromedp.Navigate(other.URL))
	assert.Equal(b.t, "fulfilled,rejected", b.eval(fmt.Sprintf(`Promise.allSettled(
		[{ mode: "no-cors", credentials: "include" }, { headers: { Authorization: "Bearer %s" } }]
			.map(options => fetch(%q, { method: "POST", body: '{"statuses":["failed"]}', ...options }))
	).then(all => all.map(r => r.status))`, token, url)))
}
