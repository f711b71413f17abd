package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Markdown renders the comparisons, and the costs if there are any.
func (r Report) Markdown() string {
	var b strings.Builder
	b.WriteString(r.Setting + "\n\n")
	b.WriteString("| Workload | Relay | Compared with | Baseline | Ratio | Target | Met |\n|---|--:|---|--:|--:|--:|---|\n")
	for _, l := range r.Lines {
		b.WriteString(l.Markdown())
	}
	if len(r.Costs) > 0 {
		b.WriteString("\n| CPU per event, µs | Sent by | Sender | PostgreSQL | RabbitMQ | Peak RSS |\n|---|---|--:|--:|--:|--:|\n")
	}
	for _, c := range r.Costs {
		b.WriteString(tableRow(c.Workload, c.Sender, number(c.SenderCPU.Median()), number(c.PostgresCPU.Median()),
			number(c.QueueCPU.Median()), c.PeakRSS.spread(MiB)))
	}
	return b.String()
}

// Markdown renders the line as a row of the table.
func (l Line) Markdown() string {
	ratio, target, met, unit := "", "", "", string(l.Unit)
	if l.Baseline != nil {
		ratio, unit = fmt.Sprintf("%.2f×", l.Value()), "×"
	}
	if l.Target != (Target{}) {
		target = fmt.Sprintf("%s %g%s", map[bool]string{false: "≥", true: "≤"}[l.Target.Ceiling], l.Target.Bound, unit)
		met = map[bool]string{false: "**no**", true: "yes"}[l.Met()]
	}
	return tableRow(l.Workload, l.Relay.spread(l.Unit), l.Against, l.Baseline.spread(l.Unit), ratio, target, met)
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// spread gives the median, and half the range of the rounds as a share of it.
func (s Series) spread(unit Unit) string {
	if len(s) == 0 {
		return ""
	}
	text := number(s.Median()) + string(unit)
	if len(s) == 1 || s.Median() == 0 {
		return text
	}
	return fmt.Sprintf("%s ±%.0f%%", text, 50*(slices.Max(s)-slices.Min(s))/s.Median())
}

// number keeps three significant digits.
func number(x float64) string {
	if x < 1000 {
		return fmt.Sprintf("%.3g", math.Min(x, 999))
	}
	step := math.Pow(10, math.Floor(math.Log10(x))-2)
	return humanize.Comma(int64(math.Round(x/step) * step))
}
