package shovel_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/shovel"
)

// channel settles deliveries by AMQP's rules, and records which way each went.
type channel struct {
	t      *testing.T
	acked  map[uint64]bool
	frames int
}

func (c *channel) settle(tag uint64, multiple, ack bool) error {
	require.NotContains(c.t, c.acked, tag, "the broker closes a channel that settles a tag twice")
	c.frames++
	c.acked[tag] = ack
	for earlier := uint64(1); multiple && earlier < tag; earlier++ {
		if _, settled := c.acked[earlier]; !settled {
			c.acked[earlier] = ack
		}
	}
	return nil
}

func (c *channel) Ack(tag uint64, multiple bool) error     { return c.settle(tag, multiple, true) }
func (c *channel) Nack(tag uint64, multiple, _ bool) error { return c.settle(tag, multiple, false) }
func (c *channel) Reject(tag uint64, _ bool) error         { return c.settle(tag, false, false) }

func TestLedgerSettlesExactlyWhatItIsGiven(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		ch := &channel{t: t, acked: map[uint64]bool{}}
		ledger, want := shovel.NewLedger(ch), map[uint64]bool{}
		for order := random.Perm(12); len(order) > 0; {
			size, ack := random.IntN(len(order)+1), random.IntN(2) == 0
			var tags []uint64
			for _, i := range order[:size] {
				tags, want[uint64(i+1)] = append(tags, uint64(i+1)), ack
			}
			order = order[size:]
			if ack {
				require.NoError(t, ledger.Ack(tags))
			} else {
				require.NoError(t, ledger.Requeue(tags))
			}
			require.Equal(t, want, ch.acked, "seed %d", seed)
		}
	}
}

func TestLedgerSettlesARunInOneFrame(t *testing.T) {
	t.Parallel()
	ch := &channel{t: t, acked: map[uint64]bool{}}
	require.NoError(t, shovel.NewLedger(ch).Ack([]uint64{2, 1, 3}))
	require.Equal(t, 1, ch.frames)
}
