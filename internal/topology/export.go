package topology

import amqp "github.com/rabbitmq/amqp091-go"

// Definitions marshals to the JSON that `rabbitmqctl import_definitions` and the management UI read. It
// lists no vhost, since importing one would reset the settings of the existing vhost.
type Definitions struct {
	Exchanges []exchangeDefinition `json:"exchanges"`
	Queues    []objectDefinition   `json:"queues"`
	Bindings  []bindingDefinition  `json:"bindings"`
}

type objectDefinition struct {
	Name       string     `json:"name"`
	Vhost      string     `json:"vhost"`
	Durable    bool       `json:"durable"`
	AutoDelete bool       `json:"auto_delete"`
	Arguments  amqp.Table `json:"arguments"`
}

type exchangeDefinition struct {
	objectDefinition
	Type     ExchangeType `json:"type"`
	Internal bool         `json:"internal"`
}

type bindingDefinition struct {
	Source          string          `json:"source"`
	Vhost           string          `json:"vhost"`
	Destination     string          `json:"destination"`
	DestinationType DestinationType `json:"destination_type"`
	RoutingKey      string          `json:"routing_key"`
	Arguments       amqp.Table      `json:"arguments"`
}

// Export returns what Apply would declare in vhost.
func (p *Plan) Export(vhost string) Definitions {
	d := Definitions{Exchanges: []exchangeDefinition{}, Queues: []objectDefinition{}, Bindings: []bindingDefinition{}}
	object := func(name string, arguments amqp.Table) objectDefinition {
		return objectDefinition{Name: name, Vhost: vhost, Durable: true, Arguments: orEmpty(arguments)}
	}
	for _, e := range p.Exchanges {
		if !e.External {
			d.Exchanges = append(d.Exchanges, exchangeDefinition{object(e.Name, e.Arguments), e.Type, e.Internal})
		}
	}
	for _, q := range p.Queues {
		if !q.External {
			d.Queues = append(d.Queues, object(q.Name, q.Arguments))
		}
	}
	for _, b := range p.Bindings {
		d.Bindings = append(d.Bindings, bindingDefinition{b.Source, vhost, b.Destination, b.DestinationType, b.RoutingKey, orEmpty(b.Arguments)})
	}
	return d
}

// orEmpty avoids null, which the importer refuses.
func orEmpty(arguments amqp.Table) amqp.Table {
	if arguments == nil {
		return amqp.Table{}
	}
	return arguments
}

// Vhost returns the vhost that an AMQP URL names, or the default one if it is no URL.
func Vhost(url string) string {
	if uri, err := amqp.ParseURI(url); err == nil {
		return uri.Vhost
	}
	return "/"
}
