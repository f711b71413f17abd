package ops

import (
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/store"
)

func idsOf(events []store.Summary) (ids []uuid.UUID) {
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return ids
}

func TestListFiltersAndOrders(t *testing.T) {
	t.Parallel()
	db, outbox := sample(t)
	list := func(f Filter, limit int, reverse bool) string {
		events, more, err := List(t.Context(), outbox, f, limit, reverse)
		require.NoError(t, err)
		var names []string
		for _, e := range events {
			names = append(names, e.Type)
		}
		if more {
			names = append(names, "...")
		}
		return strings.Join(names, " ")
	}
	assert.Equal(t, "in-line sent-new held ...", list(Filter{}, 3, false))
	assert.Equal(t, "sent-old discarded ...", list(Filter{}, 2, true))
	ago := func(minutes int) time.Time { return time.Now().Add(-time.Duration(minutes) * time.Minute) }
	for want, f := range map[string]Filter{
		"failed unrouted refused":               {Statuses: []string{"stuck", "failed"}},
		"scheduled unseen refused held in-line": {Statuses: []string{"pending"}},
		"held failed discarded sent-old":        {Key: "a"},
		"sent-new sent-old":                     {Statuses: []string{"sent"}},
		"unrouted":                              {Type: "unrouted"},
		"held sent-new":                         {Since: ago(55), Until: ago(35)},
		"discarded sent-old":                    {Until: ago(450)},
		"held":                                  {IDs: []uuid.UUID{idOf(t, db, "held"), idOf(t, db, "refused")}, Key: "a"},
		"":                                      {Key: "' OR true --"},
	} {
		assert.Equal(t, want, list(f, 50, false))
	}
	for _, bad := range []Filter{{Statuses: []string{"faild"}}, {Since: ago(1), Until: ago(2)}} {
		_, _, err := List(t.Context(), outbox, bad, 50, false)
		require.ErrorIs(t, err, ErrBadRequest)
	}
	held, err := outbox.Inspect(t.Context(), idOf(t, db, "held"), 1)
	require.NoError(t, err)
	assert.Equal(t, idOf(t, db, "failed"), *held.HeldBy)
	assert.Equal(t, "{", *held.Payload)
	assert.True(t, held.Truncated)
}
