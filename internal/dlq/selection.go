package dlq

import (
	"context"
	"maps"
	"math"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Selection picks dead letters. The zero value picks them all.
type Selection struct {
	// IDs are message ids. Every copy of each is picked, so the whole queue is read.
	IDs []string
	// Limit, if positive, stops after so many.
	Limit int
	// OnRead, if set, hears after each page how much of the queue has been looked at.
	OnRead func(read, total int)
}

// picker applies a Selection to a reader.
type picker struct {
	*reader
	found  map[string]bool // by wanted id; empty means all
	left   int
	onRead func(read, total int)
}

func (s Selection) from(r *reader) *picker {
	p := &picker{reader: r, found: make(map[string]bool, len(s.IDs)), left: math.MaxInt, onRead: s.OnRead}
	if s.Limit > 0 {
		p.left = s.Limit
	}
	for _, id := range s.IDs {
		p.found[id] = false
	}
	return p
}

// pick reads one page and returns its selected deliveries, which the caller must acknowledge or keep.
func (p *picker) pick(ctx context.Context) (picked []*amqp.Delivery, more bool, err error) {
	most := p.left
	if len(p.found) > 0 && most > 0 {
		most = maxPage
	}
	page, err := p.next(ctx, most)
	for i := range page {
		d := &page[i]
		_, wanted := p.found[d.MessageId]
		if wanted {
			p.found[d.MessageId] = true
		}
		if p.left > 0 && (wanted || len(p.found) == 0) {
			picked = append(picked, d)
			p.left--
		} else {
			p.keep(d.DeliveryTag)
		}
	}
	if p.onRead != nil {
		p.onRead(p.read, p.total)
	}
	return picked, len(page) > 0, err
}

// missing returns the wanted ids that the queue does not hold. It cannot tell once the limit is reached.
func (p *picker) missing() []string {
	if p.left == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.found)), func(id string) bool { return p.found[id] })
}
