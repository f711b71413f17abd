// Package report turns measurements into a Markdown table and a chart.
package report

import (
	"math"
	"slices"
)

// Unit is what a Series counts.
type Unit string

// The units.
const (
	PerSecond Unit = "/s"
	Millis    Unit = " ms"
	MiB       Unit = " MiB"
	Percent   Unit = "%"
)

// Series is one figure from each round.
type Series []float64

// Median is the middle figure, or the mean of the middle two.
func (s Series) Median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Quantile is the smallest figure that is not below the fraction q of them.
func (s Series) Quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(q*float64(len(s))))-1]
}

// Target bounds a Line's value. The zero Target asks for nothing.
type Target struct {
	Bound   float64
	Ceiling bool
}

// AtLeast is a floor.
func AtLeast(bound float64) Target { return Target{Bound: bound} }

// AtMost is a ceiling.
func AtMost(bound float64) Target { return Target{Bound: bound, Ceiling: true} }

// Line is one comparison, or without a Baseline one absolute figure.
type Line struct {
	Workload string
	Unit     Unit
	Relay    Series
	Against  string
	Baseline Series
	Target   Target
}

// Value is what the target applies to: the ratio of the medians, or the relay's own median.
func (l Line) Value() float64 {
	if l.Baseline == nil {
		return l.Relay.Median()
	}
	return l.Relay.Median() / l.Baseline.Median()
}

// Met says whether the value, unrounded, is within the target.
func (l Line) Met() bool {
	if l.Target.Ceiling {
		return l.Value() <= l.Target.Bound
	}
	return l.Value() >= l.Target.Bound
}

// Cost is where the processor went during a drain, in microseconds for each event.
type Cost struct {
	Workload, Sender                 string
	SenderCPU, PostgresCPU, QueueCPU Series
	PeakRSS                          Series // in MiB; nil for a peer, which has no process of its own
}

// Report is a whole run.
type Report struct {
	Setting string // the machine, versions and flags
	Lines   []Line
	Costs   []Cost
}
