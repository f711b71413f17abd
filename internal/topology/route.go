package topology

import (
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Destination is a queue that a message reaches.
type Destination struct {
	Queue string `json:"queue"`
	// Via is the exchanges on the shortest way there, starting with the one published to.
	Via []string `json:"via"`
}

// Route returns the plan's queues that would get a message, sorted by name. It does not ask the broker, so
// it knows nothing of what other files and tools have bound.
func (p *Plan) Route(exchange, key string, headers amqp.Table) ([]Destination, error) {
	reached := []Destination{}
	if exchange == "" {
		if slices.ContainsFunc(p.Queues, func(q Queue) bool { return q.Name == key }) {
			reached = append(reached, Destination{Queue: key, Via: []string{""}})
		}
		return reached, nil
	}
	exchanges := p.exchangesByName()
	if _, known := exchanges[exchange]; !known {
		return nil, fmt.Errorf("the topology has no exchange %q", exchange)
	}
	outgoing := map[string][]Binding{}
	for _, b := range p.Bindings {
		outgoing[b.Source] = append(outgoing[b.Source], b)
	}

	seen := map[DestinationType]map[string]bool{ToQueue: {}, ToExchange: {exchange: true}}
	for paths := [][]string{{exchange}}; len(paths) > 0; paths = paths[1:] {
		via := paths[0]
		current := via[len(via)-1]
		taken, err := exchanges[current].follow(outgoing[current], key, headers)
		if err != nil {
			return nil, err
		}
		for _, b := range taken {
			if seen[b.DestinationType][b.Destination] {
				continue
			}
			seen[b.DestinationType][b.Destination] = true
			if b.DestinationType == ToQueue {
				reached = append(reached, Destination{Queue: b.Destination, Via: via})
			} else {
				paths = append(paths, append(slices.Clone(via), b.Destination))
			}
		}
	}
	slices.SortFunc(reached, func(a, b Destination) int { return strings.Compare(a.Queue, b.Queue) })
	return reached, nil
}

// follow returns the bindings that a message takes out of e, or else one to e's alternate exchange.
func (e Exchange) follow(bindings []Binding, key string, headers amqp.Table) ([]Binding, error) {
	var taken []Binding
	for _, b := range bindings {
		var match bool
		switch e.Type {
		case Fanout:
			match = true
		case Direct:
			match = b.RoutingKey == key
		case Topic:
			match = MatchTopic(b.RoutingKey, key)
		case Headers:
			match = matchHeaders(b.Arguments, headers)
		default:
			return nil, fmt.Errorf("the message reaches exchange %q, and only the broker knows how its type %q routes", e.Name, e.Type)
		}
		if match {
			taken = append(taken, b)
		}
	}
	if alternate, set := e.Arguments[argAlternateExchange].(string); set && len(taken) == 0 {
		taken = append(taken, Binding{Destination: alternate, DestinationType: ToExchange})
	}
	return taken, nil
}
