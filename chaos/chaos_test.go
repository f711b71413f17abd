package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShortRunLosesInventsAndReordersNothing(t *testing.T) {
	t.Parallel()
	const events = 5000
	r, err := run(t.Context(), options{events: events, faults: len(kinds), seed: 345, progress: t.Output()})
	if r != nil {
		t.Log(r)
	}
	require.NoError(t, err)
	assert.GreaterOrEqual(t, r.Committed, events)
	assert.Positive(t, r.told.rolledBack)
	assert.Positive(t, r.told.unknown)
}

func TestPlanFollowsItsSeed(t *testing.T) {
	t.Parallel()
	assert.Equal(t, newPlan(7, 200), newPlan(7, 200))
	assert.NotEqual(t, newPlan(7, 200), newPlan(8, 200))
}

func TestShortestFullPlanHasEveryKind(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		p := newPlan(seed, len(kinds))
		for _, k := range kinds {
			assert.Equal(t, 1, p.count(k), k.name)
		}
	}
}
