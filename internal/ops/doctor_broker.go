package ops

import (
	"context"
	"errors"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outbox-relay/relay/internal/topology"
	"github.com/outbox-relay/relay/publisher"
)

// CheckBroker checks the login, RELAY_EXCHANGE and the queues of the topology file.
func (d *Doctor) CheckBroker(ctx context.Context, broker *publisher.Broker) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	conn, err := broker.Dial(ctx)
	if !d.Passed("broker", err, "check that RabbitMQ is up, and the host, user, password and vhost in RELAY_AMQP_URL") {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // AMQP calls take no context.
	d.ok("broker", "RabbitMQ %v", conn.Properties["version"])
	d.checkExchange(conn)
	if d.Config.Topology != "" {
		d.checkTopology(ctx, broker)
	}
}

func (d *Doctor) checkExchange(conn *publisher.Conn) {
	const check = "exchange"
	channel, err := conn.Channel()
	if err == nil {
		err = channel.ExchangeDeclarePassive(d.Config.Exchange, amqp.ExchangeTopic, true, false, false, false, nil)
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		d.note(check, Warn, "`relay run` and `relay topology apply` declare it, given the configure permission; or correct RELAY_EXCHANGE",
			"%q does not exist", d.Config.Exchange)
	} else if d.Passed(check, err, "give the user in RELAY_AMQP_URL permissions on it, with `rabbitmqctl set_permissions`") {
		d.ok(check, "%q exists", d.Config.Exchange)
	}
}

func (d *Doctor) checkTopology(ctx context.Context, broker *publisher.Broker) {
	const check = "topology"
	plan, err := topology.Load(d.Config.Topology, d.Config.Exchange)
	if !d.Passed(check, err, "correct the file that RELAY_TOPOLOGY names; `relay topology check` reads it offline") {
		return
	}
	depths, err := topology.Depths(ctx, broker, plan.QueueNames()...)
	if !d.Passed(check, err, "give the user in RELAY_AMQP_URL permissions on the file's queues") {
		return
	}
	var missing []string
	for _, name := range plan.QueueNames() {
		if !depths[name].Exists {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		d.note(check, Warn, "run `relay topology apply`", "the broker lacks these queues: %s", strings.Join(missing, ", "))
	} else {
		d.ok(check, "the file is valid, and its queues exist")
	}
	for _, q := range plan.WithDLQ() {
		if dead := depths[topology.DLQ(q.Name)].Messages; dead > 0 {
			d.note("dlq", Warn, "`relay dlq peek "+q.Name+"` says why; then redrive or purge", "%d in %s", dead, topology.DLQ(q.Name))
		}
	}
}
