// Package workload makes the events that the relay and its peers are given. The same Spec gives the same
// keys, sizes and order every time; only the ids are new.
package workload

import (
	"math/rand/v2"
	"strconv"
	"time"
	"uuid"
)

// Event is one thing to deliver.
type Event struct {
	ID      uuid.UUID
	Type    string
	Key     string
	Payload []byte
	Headers map[string]any
	Created time.Time
}

// Keys gives the key of the nth event.
type Keys func(r *rand.Rand, n int) string

// NoKeys leaves events unordered.
func NoKeys(*rand.Rand, int) string { return "" }

// UniqueKeys gives each event a key of its own.
func UniqueKeys(*rand.Rand, int) string { return uuid.New().String() }

// Uniform picks among count keys at random.
func Uniform(count int) Keys {
	return func(r *rand.Rand, _ int) string { return "order-" + strconv.Itoa(r.IntN(count)) }
}

// Zipf picks among count keys with a frequency that falls with the key's rank. Of 10,000 keys, the
// busiest gets about an eighth of the events.
func Zipf(count uint64) Keys {
	return func(r *rand.Rand, _ int) string {
		return "order-" + strconv.FormatUint(rand.NewZipf(r, 1.05, 1, count-1).Uint64(), 10)
	}
}

// Spec describes a workload. Its zero fields mean 256-byte events over 10,000 keys, for one queue.
type Spec struct {
	Count     int
	Keys      Keys
	Sizes     []int // payload sizes, each equally likely
	Headers   int
	Queues    int
	RandomIDs bool   // version 4 UUIDs, not time-ordered ones
	Format    string // RELAY_FORMAT
}

// Queue names the nth queue of a workload. Events of the type with that name go to it.
func Queue(n int) string { return "order.created." + strconv.Itoa(n) }

// QueueNames lists the queues that the workload needs.
func (s Spec) QueueNames() []string {
	names := make([]string, max(1, s.Queues))
	for i := range names {
		names[i] = Queue(i)
	}
	return names
}

// Events makes the events.
func (s Spec) Events() []Event {
	if s.Keys == nil {
		s.Keys = Uniform(10_000)
	}
	if s.Sizes == nil {
		s.Sizes = []int{256}
	}
	r := rand.New(rand.NewPCG(1, 2))
	bodies, queues, headers := payloads(r, s.Sizes), s.QueueNames(), headers(s.Headers)
	events := make([]Event, s.Count)
	for n := range events {
		events[n] = Event{
			ID:      s.newID(),
			Type:    queues[r.IntN(len(queues))],
			Key:     s.Keys(r, n),
			Payload: bodies[r.IntN(len(bodies))],
			Headers: headers,
			Created: time.Now().Truncate(time.Microsecond),
		}
	}
	return events
}

func (s Spec) newID() uuid.UUID {
	if s.RandomIDs {
		return uuid.New()
	}
	return uuid.NewV7()
}

// payloads makes a few JSON bodies of each size. They are random, so that no compression flatters anyone.
func payloads(r *rand.Rand, sizes []int) [][]byte {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	var bodies [][]byte
	for _, size := range sizes {
		for range 8 {
			body := append(make([]byte, 0, size), `{"note":"`...)
			for len(body) < size-2 {
				body = append(body, letters[r.IntN(len(letters))])
			}
			bodies = append(bodies, append(body, `"}`...))
		}
	}
	return bodies
}

func headers(count int) map[string]any {
	if count == 0 {
		return nil
	}
	all := make(map[string]any, count)
	for n := range count {
		all["context-"+strconv.Itoa(n)] = "value-of-header-" + strconv.Itoa(n)
	}
	return all
}
