package schedule

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/event"
)

func rowsAt(seqs ...int64) (rows []*event.Row) {
	for _, seq := range seqs {
		rows = append(rows, &event.Row{Seq: seq})
	}
	return rows
}

func TestGapStaysUntilItsWritersHaveEnded(t *testing.T) {
	u := everything()
	u.saw(event.Writers{})
	u.remove(rowsAt(1, 3), false)
	for _, open := range [][]string{{"slow"}, {"slow", "other"}} {
		u.saw(event.Writers{LastSeq: 3, Open: open})
		u.remove(nil, false)
		require.True(t, u.contains(2))
	}
	u.saw(event.Writers{LastSeq: 3, Open: []string{"renamed"}, Prepared: true})
	u.remove(nil, false)
	require.True(t, u.contains(2))

	u.saw(event.Writers{LastSeq: 9, Open: []string{"other"}})
	require.True(t, u.contains(2), "it takes one more read")
	u.remove(nil, false)
	require.Equal(t, []event.Range{{Lo: 4, Hi: math.MaxInt64}}, u.ranges)
}

func TestGapsAreCappedAndNoneIsLost(t *testing.T) {
	u := everything()
	var seen []int64
	for seq := int64(1); seq < 9*maxGaps; seq += 2 + seq%3 {
		seen = append(seen, seq)
	}
	u.remove(rowsAt(seen...), true)
	require.LessOrEqual(t, len(u.ranges), maxGaps+1)
	for _, seq := range seen {
		require.True(t, u.contains(seq+1))
	}
	require.Equal(t, seen[len(seen)-1]+1, u.frontier())
}

func TestExtremeAndRepeatedSeqs(t *testing.T) {
	u := everything()
	u.remove(rowsAt(math.MinInt64, 5, 5, math.MaxInt64), false)
	require.Equal(t, []event.Range{{Lo: math.MinInt64 + 1, Hi: 4}, {Lo: 6, Hi: math.MaxInt64}}, u.ranges)
}
