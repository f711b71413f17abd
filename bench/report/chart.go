package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
)

//go:embed chart.svg.tmpl
var chartSource string

var chartTemplate = template.Must(template.New("chart").Parse(chartSource))

const (
	plotWidth = 400
	barPitch  = 22
	// Longer bars are cut off, so that one large ratio does not flatten the rest.
	largestRatio = 2
)

type bar struct {
	Label, Text, Class string
	Y                  int
	Width, Target      float64
}

// TextX is where the figure goes: clear of both the bar and its target.
func (b bar) TextX() float64 { return max(b.Width, b.Target) + 7 }

type panel struct {
	Title string
	Y     int
	Bars  []bar
}

// WriteChart draws an SVG of the rates: those of the first workload as they are, and the rest as ratios.
func (r Report) WriteChart(w io.Writer) error {
	var first, rest []Line
	for _, l := range r.Lines {
		switch {
		case l.Unit != PerSecond || l.Baseline == nil:
		case len(first) == 0 || l.Workload == first[0].Workload:
			first = append(first, l)
		default:
			rest = append(rest, l)
		}
	}
	var panels []panel
	if len(first) > 0 {
		panels = append(panels, ratePanel(first))
	}
	if len(rest) > 0 {
		panels = append(panels, ratioPanel(rest))
	}
	height := 30
	for i, p := range panels {
		panels[i].Y = height
		for n := range p.Bars {
			p.Bars[n].Y = 14 + n*barPitch
		}
		height += len(p.Bars)*barPitch + 48
	}
	return chartTemplate.Execute(w, struct {
		Height int
		Panels []panel
	}{height - 20, panels})
}

func ratePanel(lines []Line) panel {
	longest := lines[0].Relay.Median()
	for _, l := range lines {
		longest = max(longest, l.Baseline.Median())
	}
	rate := func(label, class string, s Series) bar {
		return bar{Label: label, Class: class, Text: number(s.Median()), Width: plotWidth * s.Median() / longest}
	}
	p := panel{Title: lines[0].Workload + ": events a second", Bars: []bar{rate("relay", "relay", lines[0].Relay)}}
	for _, l := range lines {
		p.Bars = append(p.Bars, rate(l.Against, "peer", l.Baseline))
	}
	return p
}

func ratioPanel(lines []Line) panel {
	p := panel{Title: "The relay's rate as a multiple of each baseline (a tick is the target; orange misses it)"}
	for _, l := range lines {
		p.Bars = append(p.Bars, bar{
			Label:  l.Workload,
			Text:   fmt.Sprintf("%.2f× %s", l.Value(), l.Against),
			Class:  map[bool]string{true: "relay", false: "short"}[l.Met()],
			Width:  plotWidth * min(l.Value(), largestRatio) / largestRatio,
			Target: plotWidth * l.Target.Bound / largestRatio,
		})
	}
	return p
}
