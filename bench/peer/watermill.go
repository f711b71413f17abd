package peer

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/components/forwarder"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/bench/workload"
)

const watermillTopic = "outbox"

var logger watermill.NopLogger

// Large batches, and a payload column that PostgreSQL need not parse.
var watermillSchema = wsql.DefaultPostgreSQLSchema{
	SubscribeBatchSize:  1000,
	GeneratePayloadType: func(string) string { return "BYTEA" },
}

// LoadWatermill writes the events through Watermill's own publisher.
func LoadWatermill(conn *pgx.Conn, events []workload.Event) error {
	table, err := wsql.NewPublisher(wsql.BeginnerFromPgx(conn),
		wsql.PublisherConfig{SchemaAdapter: watermillSchema, AutoInitializeSchema: true}, logger)
	if err != nil {
		return err
	}
	messages := make([]*message.Message, len(events))
	for n, e := range events {
		messages[n] = message.NewMessage(e.ID.String(), e.Payload)
		messages[n].Metadata = message.Metadata{"outbox-key": e.Key, "outbox-seq": strconv.Itoa(n + 1)}
	}
	outbox := forwarder.NewPublisher(table, forwarder.PublisherConfig{ForwarderTopic: watermillTopic})
	for batch := range slices.Chunk(messages, 1000) {
		if err := outbox.Publish(workload.Queue(0), batch...); err != nil {
			return err
		}
	}
	return nil
}

// Watermill runs the forwarder until it has had count messages confirmed, and returns when that was.
func Watermill(ctx context.Context, databaseURL, amqpURL string, count int) (time.Time, error) {
	var end time.Time
	pool, err := pgxpool.New(ctx, databaseURL)
	if err != nil {
		return end, err
	}
	defer pool.Close()
	in, err := watermillSubscriber(pool)
	if err != nil {
		return end, err
	}
	out, err := wamqp.NewPublisher(watermillBroker(amqpURL), logger)
	if err != nil {
		return end, err
	}
	defer func() { _ = out.Close() }()

	ctx, stop := context.WithTimeout(ctx, 5*time.Minute) // It retries any error for ever.
	defer stop()
	// The subscriber hands over one message at a time, so the count needs no lock.
	countdown := func(forward message.HandlerFunc) message.HandlerFunc {
		return func(m *message.Message) ([]*message.Message, error) {
			produced, err := forward(m)
			if count--; count == 0 {
				end = time.Now()
				stop()
			}
			return produced, err
		}
	}
	f, err := forwarder.NewForwarder(in, out, logger,
		forwarder.Config{ForwarderTopic: watermillTopic, Middlewares: []message.HandlerMiddleware{countdown}})
	if err != nil {
		return end, err
	}
	err = errors.Join(f.Run(ctx), in.Close())
	return end, err
}

func watermillSubscriber(pool *pgxpool.Pool) (*wsql.Subscriber, error) {
	return wsql.NewSubscriber(wsql.BeginnerFromPgx(pool), wsql.SubscriberConfig{
		SchemaAdapter:    watermillSchema,
		OffsetsAdapter:   wsql.DefaultPostgreSQLOffsetsAdapter{},
		InitializeSchema: true,
		PollInterval:     time.Millisecond,
		AckDeadline:      new(time.Duration), // no timer for each message
	}, logger)
}

func watermillBroker(url string) wamqp.Config {
	config := wamqp.NewDurablePubSubConfig(url, nil)
	config.Exchange.GenerateName = func(string) string { return workload.Exchange }
	config.Exchange.Type = amqp.ExchangeTopic
	config.Publish = wamqp.PublishConfig{
		GenerateRoutingKey: func(topic string) string { return topic },
		Mandatory:          true,
		ConfirmDelivery:    true,
		ChannelPoolSize:    1, // without a pool each message opens a channel; only one is ever in use
	}
	config.Marshaler = wamqp.DefaultMarshaler{PostprocessPublishing: func(m amqp.Publishing) amqp.Publishing {
		m.MessageId, _ = m.Headers[wamqp.DefaultMessageUUIDHeaderKey].(string)
		delete(m.Headers, wamqp.DefaultMessageUUIDHeaderKey)
		m.Type, m.AppId, m.ContentType, m.Timestamp = workload.Queue(0), workload.Source, "application/json", time.Now()
		return m
	}}
	return config
}
