package check_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outbox-relay/relay/chaos/check"
)

// Keys a and b are ordered; n1 and n2 have no key.
var committed = []check.Event{
	{ID: "a1", Key: "a", Version: 1}, {ID: "a2", Key: "a", Version: 2}, {ID: "a3", Key: "a", Version: 3},
	{ID: "b1", Key: "b", Version: 1}, {ID: "n1", Version: 1}, {ID: "n2", Version: 2},
}

// deliver turns ids into deliveries. A trailing ! changes the body.
func deliver(ids string) []check.Delivery {
	var deliveries []check.Delivery
	for word := range strings.FieldsSeq(ids) {
		id, mark, altered := strings.Cut(word, "!")
		if altered {
			mark = "altered"
		}
		deliveries = append(deliveries, check.Delivery{ID: id, Sum: check.Sum([]byte(mark))})
	}
	return deliveries
}

func TestCompare(t *testing.T) {
	t.Parallel()
	type counts struct{ lost, phantom, outOfOrder, altered, duplicates int }
	for name, c := range map[string]struct {
		got  string
		want counts
		ok   bool
	}{
		"everything in order":           {"a1 a2 a3 b1 n1 n2", counts{}, true},
		"keys are independent":          {"a1 a2 b1 a3 n1 n2", counts{}, true},
		"no key means no order":         {"n2 n1 a1 a2 a3 b1", counts{}, true},
		"a late copy is no disorder":    {"a1 a2 a3 a1 a2 b1 n1 n2", counts{duplicates: 2}, true},
		"lost in the middle":            {"a1 a3 b1 n1 n2", counts{lost: 1}, false},
		"lost without a key":            {"a1 a2 a3 b1 n1", counts{lost: 1}, false},
		"a copy does not cover a loss":  {"a1 a2 a2 b1 n1 n2", counts{lost: 1, duplicates: 1}, false},
		"nothing delivered":             {"", counts{lost: 6}, false},
		"phantom":                       {"a1 a2 a3 x b1 n1 n2 x", counts{phantom: 1, duplicates: 1}, false},
		"swapped":                       {"a2 a1 a3 b1 n1 n2", counts{outOfOrder: 1}, false},
		"one overtakes two":             {"a3 a1 a2 b1 n1 n2", counts{outOfOrder: 2}, false},
		"a copy does not hide disorder": {"a2 a1 a2 a3 b1 n1 n2", counts{outOfOrder: 1, duplicates: 1}, false},
		"altered":                       {"a1 a2! a3 b1 n1 n2", counts{altered: 1}, false},
		"altered copy":                  {"a1 a2 a3 b1 n1 n2 a2!", counts{altered: 1, duplicates: 1}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := check.Compare(committed, deliver(c.got))
			assert.Equal(t, c.want, counts{v.Lost.Count, v.Phantom.Count, v.OutOfOrder.Count, v.Altered.Count, v.Duplicates})
			assert.Equal(t, c.ok, v.OK())
		})
	}
}

func TestVerdictNamesTheEvents(t *testing.T) {
	t.Parallel()
	text := check.Compare(committed, deliver("a2 a1 a3 x n1 n2")).String()
	assert.Regexp(t, `lost +1\n +b1: version 1 of key "b"`, text)
	assert.Regexp(t, `phantom +1\n +x\n`, text)
	assert.Regexp(t, `out of order +1\n +a1: version 1 of a after version 2`, text)
}
