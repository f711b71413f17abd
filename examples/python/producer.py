"""Pays 1499 cents into the order named on the command line, and announces it in the same transaction."""

import os
import sys

import psycopg
from psycopg.types.json import Json

order = sys.argv[1] if len(sys.argv) > 1 else "order-1042"

# Leaving the block commits, and an exception rolls back both the change and its event.
with psycopg.connect(os.environ["RELAY_DATABASE_URL"]) as db:
    db.execute("CREATE TABLE IF NOT EXISTS example_orders (id text PRIMARY KEY, paid bigint NOT NULL)")
    # Change the business row first: its lock puts this order's events in commit order.
    db.execute(
        "INSERT INTO example_orders VALUES (%s, %s)"
        " ON CONFLICT (id) DO UPDATE SET paid = example_orders.paid + excluded.paid",
        [order, 1499],
    )
    (event_id,) = db.execute(
        "SELECT outbox.enqueue(%s, %s, key => %s, headers => %s)",
        ["order.paid", Json({"order": order, "cents": 1499}), order, Json({"language": "python"})],
    ).fetchone()

print(event_id)
