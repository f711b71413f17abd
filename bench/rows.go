package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/outbox-relay/relay/bench/workload"
)

// row is a workload that can be picked by name. It adds its lines to the report.
type row struct {
	name string
	run  func(*bench, context.Context) error
}

var rows = []row{
	{"drain", (*bench).headline},
	{"start", (*bench).startUp},
	{"no-keys", shape("no keys", workload.Spec{Count: 50_000, Keys: workload.NoKeys})},
	{"100-keys", shape("100 keys", workload.Spec{Count: 40_000, Keys: workload.Uniform(100)})},
	{"skewed", shape("skewed keys", workload.Spec{Count: 20_000, Keys: workload.Zipf(10_000)})},
	{"headers", shape("10 headers", workload.Spec{Count: 30_000, Headers: 10})},
	{"envelope", shape("envelope", workload.Spec{Count: 50_000, Format: "envelope"})},
	{"cloudevents", shape("CloudEvents", workload.Spec{Count: 50_000, Format: "cloudevents"})},
	{"4k", shape("4 KiB", workload.Spec{Count: 20_000, Sizes: []int{4 << 10}})},
	{"64k", shape("64 KiB", workload.Spec{Count: 3000, Sizes: []int{64 << 10}})},
	{"1m", shape("1 MiB", workload.Spec{Count: 200, Sizes: []int{1 << 20}})},
	{"hot-key", (*bench).hotKey},
	{"network", (*bench).network},
	{"large", (*bench).large},
	{"latency", (*bench).latency},
	{"commits", (*bench).commits},
	{"open-transaction", (*bench).openTransaction},
	{"idle", (*bench).idle},
	{"retention", (*bench).retention},
	{"redrive", (*bench).redrive},
	{"inbox", (*bench).inbox},
	{"random-ids", shape("random ids, unique keys", workload.Spec{Count: 50_000, Keys: workload.UniqueKeys, RandomIDs: true})},
	{"mixed", shape("mixed sizes, 4 queues", workload.Spec{Count: 20_000, Queues: 4, Headers: 3, Sizes: mixedSizes})},
	{"stuck", (*bench).besideStuck},
}

var mixedSizes = append(slices.Repeat([]int{100, 300, 700, 2000}, 12), 10<<10, 100<<10)

func rowNames() []string {
	names := make([]string, len(rows))
	for i, r := range rows {
		names[i] = r.name
	}
	return names
}

func pickRows(list string) ([]row, error) {
	if list == "" {
		return rows, nil
	}
	var picked []row
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(rowNames(), strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("no row is named %q; choose from %s", name, strings.Join(rowNames(), ", "))
		}
		picked = append(picked, rows[i])
	}
	return picked, nil
}
