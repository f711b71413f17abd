// Command chaos runs three relays and concurrent writers through random faults, and then checks that
// nothing was lost, invented or reordered. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	o := options{progress: os.Stderr}
	flag.IntVar(&o.events, "events", 1_000_000, "the least `number` of events to commit")
	flag.IntVar(&o.faults, "faults", 200, "the `number` of faults")
	flag.Uint64Var(&o.seed, "seed", 0, "repeats the faults of an earlier run (default: a new seed)")
	flag.StringVar(&o.binary, "relay", "", "`path` of the relay binary (default: build the checkout)")
	flag.Parse()
	if o.seed == 0 {
		o.seed = 1 + rand.Uint64N(1_000_000)
	}
	if err := execute(o); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func execute(o options) error {
	if o.events < 1 || o.faults < 1 || flag.NArg() > 0 {
		return errors.New("-events and -faults must be positive, and there are no other arguments; see -help")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := run(ctx, o)
	if r != nil {
		fmt.Print(r)
	}
	return err
}
