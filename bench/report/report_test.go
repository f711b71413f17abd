package report_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/bench/report"
)

func TestLineComparesMediansWithItsTarget(t *testing.T) {
	t.Parallel()
	line := report.Line{
		Workload: "Drain", Unit: report.PerSecond, Relay: report.Series{44_000, 36_000, 40_012},
		Against: "peer", Baseline: report.Series{50_000}, Target: report.AtLeast(0.8),
	}
	assert.Equal(t, "| Drain | 40,000/s ±10% | peer | 50,000/s | 0.80× | ≥ 0.8× | yes |\n", line.Markdown())
	line.Relay = report.Series{39_999}
	assert.Contains(t, line.Markdown(), "| 0.80× | ≥ 0.8× | **no** |", "rounding must not meet a target")

	idle := report.Line{Workload: "Idle", Unit: report.MiB, Relay: report.Series{31}, Target: report.AtMost(30)}
	assert.Equal(t, "| Idle | 31 MiB |  |  |  | ≤ 30 MiB | **no** |\n", idle.Markdown())
}

func TestSeries(t *testing.T) {
	t.Parallel()
	s := report.Series{4, 1, 3, 2}
	assert.Equal(t, []float64{2.5, 2, 4}, []float64{s.Median(), s.Quantile(0.5), s.Quantile(0.99)})
}

func TestChartIsXMLAndMarksAMiss(t *testing.T) {
	t.Parallel()
	line := func(name string) report.Line {
		return report.Line{Workload: name, Unit: report.PerSecond, Relay: report.Series{1}, Baseline: report.Series{2}, Target: report.AtLeast(1)}
	}
	var svg strings.Builder
	require.NoError(t, report.Report{Lines: []report.Line{line("a < b"), line("c & d")}}.WriteChart(&svg))
	require.NoError(t, xml.Unmarshal([]byte(svg.String()), new(struct{})))
	assert.Contains(t, svg.String(), `class="short" width="100.0"`)
}
