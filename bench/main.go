// Command bench measures the relay beside its baselines on private servers. See README.md for the method.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/outbox-relay/relay/bench/report"
	"github.com/outbox-relay/relay/bench/rig"
)

type options struct {
	rows, binary, chart string
	rounds              int
	scale               float64
}

func main() {
	var o options
	flag.StringVar(&o.rows, "rows", "", "comma-separated `names` to run, of: "+strings.Join(rowNames(), ", ")+" (default all)")
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each contender")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies every count and duration; 0.02 makes a smoke run")
	flag.StringVar(&o.binary, "relay", "", "`path` of the relay binary (default: build the checkout)")
	flag.StringVar(&o.chart, "chart", "", "`path` at which to write an SVG chart")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run prints the report on stdout, and progress on stderr. A row that fails does not cost the others.
func run(ctx context.Context, o options) (err error) {
	chosen, err := pickRows(o.rows)
	if err != nil {
		return err
	}
	if o.rounds < 1 || !(o.scale > 0) || flag.NArg() > 0 {
		return errors.New("-rounds and -scale must be positive, and there are no other arguments; see -help")
	}
	servers, err := rig.Start(ctx, o.binary)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Close()) }()
	machine, err := servers.Describe(ctx)
	if err != nil {
		return err
	}
	b := &bench{rig: servers, rounds: o.rounds, scale: o.scale}
	b.report.Setting = fmt.Sprintf("%s. Rounds: %d. Scale: %g. Medians, ± half the range.", machine, o.rounds, o.scale)
	for _, r := range chosen {
		if ctx.Err() == nil {
			err = errors.Join(err, b.runRow(ctx, r))
		}
	}
	fmt.Print(b.report.Markdown())
	return errors.Join(err, ctx.Err(), writeChart(o.chart, b.report))
}

func (b *bench) runRow(ctx context.Context, r row) error {
	start, before := time.Now(), len(b.report.Lines)
	if err := r.run(b, ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s failed\n", r.name)
		return fmt.Errorf("%s: %w", r.name, err)
	}
	fmt.Fprintf(os.Stderr, "%s took %s\n", r.name, time.Since(start).Round(time.Second))
	for _, line := range b.report.Lines[before:] {
		fmt.Fprint(os.Stderr, "  ", line.Markdown())
	}
	return nil
}

func writeChart(path string, r report.Report) error {
	if path == "" {
		return nil
	}
	var svg bytes.Buffer
	if err := r.WriteChart(&svg); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644) //nolint:gosec // It is a picture for the docs.
}
