package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

const shop = "shop"

func (s *stage) playShop(ctx context.Context, stay bool) error {
	fmt.Fprintln(s.out, "\n== Five orders: 2 rolls back, the bank fails once on 4, and the card of 5 has expired")
	err := s.withBilling(ctx, true, func(ctx context.Context) error {
		if err := s.program(ctx, "orders", "-count=5", "-interval=400ms").Run(); err != nil {
			return err
		}
		return await(ctx, "order 5 to be dead-lettered", func() bool {
			return strings.Contains(s.ask(ctx, "dlq", "peek", "billing"), "expired")
		})
	})
	if err != nil {
		return err
	}
	if err := s.show(ctx, "dlq", "peek", "billing"); err != nil {
		return err
	}
	if err := s.audit(ctx); err != nil {
		return err
	}
	if !stay {
		fmt.Fprintln(s.out, "For live traffic and the dashboard, run: make demo STAY=1")
		return nil
	}
	s.invite()
	err = s.withBilling(ctx, false, func(ctx context.Context) error {
		orders := s.program(ctx, "orders", "-interval=40ms")
		orders.cmd.Stdout = nil
		return orders.Run()
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is how it is meant to end.
	}
	return err
}

// withBilling runs the consumer for as long as scene does.
func (s *stage) withBilling(ctx context.Context, shown bool, scene func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	billingCtx, stop := context.WithCancel(ctx)
	billing := s.program(billingCtx, "billing")
	if !shown {
		billing.cmd.Stdout = nil
	}
	group.Go(func() error {
		if err := billing.Run(); billingCtx.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer stop()
		return scene(ctx)
	})
	return group.Wait()
}

// audit compares the two services' tables, and fails unless they tell the story that was announced.
func (s *stage) audit(ctx context.Context) error {
	db, err := pgx.Connect(ctx, s.env["RELAY_DATABASE_URL"])
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	var committed, invoiced, paid []int64
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM shop_orders ORDER BY 1),
		ARRAY(SELECT order_id FROM shop_invoices ORDER BY 1),
		ARRAY(SELECT order_id FROM shop_invoices WHERE paid ORDER BY 1)`).Scan(&committed, &invoiced, &paid)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "\n== Result\ncommitted orders: %v\narrived, once:    %v\npaid:             %v\n", committed, invoiced, paid)
	if !slices.Equal(committed, invoiced) || !slices.Equal(paid, []int64{1, 3, 4}) {
		return fmt.Errorf("the tables disagree; the relay's log:\n%s", s.relay.Logs())
	}
	fmt.Fprintln(s.out, "Order 2 never arrived, 4 was paid on a retry, and 5 waits in billing.dlq.")
	return nil
}
