package publisher_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/outbox-relay/relay/internal/testenv"
	"github.com/outbox-relay/relay/publisher"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

type message = publisher.Message[int]

type sender struct {
	*publisher.Publisher[int]
	results chan publisher.Result[int]
}

func newSender(t *testing.T, urls ...string) sender {
	t.Helper()
	broker, err := publisher.NewBroker(urls, t.Name())
	require.NoError(t, err)
	s := sender{results: make(chan publisher.Result[int], 10_000)}
	s.Publisher, err = publisher.Open(t.Context(), broker, publisher.Options{Connections: 2}, func(results []publisher.Result[int]) {
		for _, r := range results {
			s.results <- r
		}
	})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func (s sender) send(t *testing.T, messages ...*message) []publisher.Result[int] {
	t.Helper()
	for i, m := range messages {
		m.Ref, m.MessageId = i, strconv.Itoa(i)
	}
	s.Publish(messages...)
	return s.await(t, len(messages))
}

func (s sender) await(t *testing.T, n int) []publisher.Result[int] {
	t.Helper()
	results := make([]publisher.Result[int], n)
	for range n {
		select {
		case r := <-s.results:
			require.Nil(t, results[r.Message.Ref].Message, "reported twice")
			results[r.Message.Ref] = r
		case <-time.After(testenv.Patience):
			t.Fatal("a result is missing")
		}
	}
	return results
}

func to(exchange, routingKey string) *message {
	return &message{Exchange: exchange, RoutingKey: routingKey}
}

func TestEachMessageGetsItsOwnOutcome(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	vhost.DeclareQueue(t, "open", nil)
	vhost.DeclareQueue(t, "full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	with := func(p amqp.Publishing) *message { return &message{RoutingKey: "open", Publishing: p} }
	kinds := []struct {
		message func() *message
		want    publisher.Outcome
	}{
		{func() *message { return to("", "open") }, publisher.Confirmed},
		{func() *message { return to("", "nowhere") }, publisher.Returned},
		{func() *message { return to("", "full") }, publisher.Nacked},
		{func() *message { return to("missing", "open") }, publisher.Refused},
		{func() *message { return with(amqp.Publishing{Type: strings.Repeat("x", 256)}) }, publisher.Rejected},
		{func() *message {
			return with(amqp.Publishing{Headers: amqp.Table{"big": strings.Repeat("x", 140_000)}})
		}, publisher.Rejected},
		{func() *message { return with(amqp.Publishing{Headers: amqp.Table{"CC": "open"}}) }, publisher.Rejected},
	}
	var messages []*message
	for i := range 100 * len(kinds) {
		messages = append(messages, kinds[i%len(kinds)].message())
	}
	for i, r := range newSender(t, vhost.URL).send(t, messages...) {
		require.Equal(t, kinds[i%len(kinds)].want, r.Outcome, r.Reason)
	}
	require.Equal(t, 100, vhost.Depth(t, "open"), "a first use of an exchange must void nobody's confirm")
}

func TestOnlyTheCulpritIsBlamedForAClosedChannel(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	got := vhost.Subscribe(t, "events", "#")
	messages := make([]*message, 300)
	var innocent []string
	for i := range messages {
		if messages[i] = to("events", "k"); i%100 == 50 {
			messages[i].Expiration = "soon"
		} else {
			innocent = append(innocent, strconv.Itoa(i))
		}
	}
	for i, r := range newSender(t, vhost.URL).send(t, messages...) {
		if i%100 == 50 {
			require.Equal(t, publisher.Rejected, r.Outcome)
			require.Contains(t, r.Reason, "expiration")
		} else {
			require.Equal(t, publisher.Confirmed, r.Outcome, r.Reason)
		}
	}
	got.WaitFor(t, innocent...)
}

func TestExchangeThatComesAndGoes(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	vhost.Subscribe(t, "events", "#")
	s := newSender(t, vhost.URL)
	require.Equal(t, publisher.Confirmed, s.send(t, to("events", "k"))[0].Outcome)
	require.NoError(t, vhost.Channel(t).ExchangeDelete("events", false, false))
	for _, r := range s.send(t, to("events", "a"), to("events", "b"), to("events", "c")) {
		require.Equal(t, publisher.Refused, r.Outcome)
	}
	vhost.Subscribe(t, "events", "#")
	testenv.Eventually(t, "a confirm", func() bool { return s.send(t, to("events", "k"))[0].Outcome == publisher.Confirmed })
}

func TestLostConnectionIsUnknownAndNotARefusal(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	got := vhost.Subscribe(t, "events", "#")
	proxy, url := testenv.NewProxy(t, vhost.URL)
	s := newSender(t, url)
	proxy.HoldReplies()
	s.Publish(to("events", "k"))
	got.Wait(t, 1)
	proxy.Cut()
	require.Equal(t, publisher.Unknown, s.await(t, 1)[0].Outcome)
	<-s.Done()
	require.ErrorContains(t, s.Err(), "lost the connection")
	s.Close()
	require.Equal(t, publisher.Unknown, s.send(t, to("events", "k"))[0].Outcome)
}

func TestCloseEndsABlockedWrite(t *testing.T) {
	t.Parallel()
	proxy, url := testenv.NewProxy(t, testenv.NewVhost(t).URL)
	s := newSender(t, url)
	proxy.Silence()
	s.Publish(&message{Body: make([]byte, 64<<20)})
	s.Close()
	require.Equal(t, publisher.Unknown, s.await(t, 1)[0].Outcome)
}

func TestNextNodeIsTried(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	proxy, down := testenv.NewProxy(t, vhost.URL)
	proxy.Refuse()
	require.Equal(t, publisher.Returned, newSender(t, down, vhost.URL).send(t, to("", "nowhere"))[0].Outcome)
}

func TestOneConnectionWillDo(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	vhost.DeclareQueue(t, "open", nil)
	user, url := vhost.NewUser(t, testenv.Permissions{Write: ".*"})
	require.NoError(t, vhost.Broker.API(t.Context(), http.MethodPut, "user-limits/"+user+"/max-connections", map[string]int{"value": 1}, nil))
	s := newSender(t, url)
	messages := make([]*message, 3000)
	for i := range messages {
		messages[i] = &message{RoutingKey: "open", AnyOrder: true}
	}
	for _, r := range s.send(t, messages...) {
		require.Equal(t, publisher.Confirmed, r.Outcome, r.Reason)
	}
	require.NoError(t, s.Err())
}

func TestURLs(t *testing.T) {
	require.Equal(t, []string{"amqp://u:a,b@one", "amqps://two/v"}, publisher.SplitURLs("amqp://u:a,b@one, amqps://two/v,"))
	for _, url := range []string{"amqp://u:12/hunter2@host", "amqp://u:hunter2%@host", "amqp://u:1#hunter2@host", "http://u:hunter2@host", "amqp://u:hunter2@one,two"} {
		_, err := publisher.NewBroker([]string{url}, "")
		require.Error(t, err, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
