"""Adds up the payments in the queue "billing", each exactly once.

It exits when it loses either server. Run it under a supervisor: the broker keeps what was not acknowledged.
"""

import json
import os
from contextlib import suppress

import pika
import psycopg

QUEUE = "billing"

db = psycopg.connect(os.environ["RELAY_DATABASE_URL"], autocommit=True)
db.execute("SELECT inbox.clean_up()")  # Without an inbox this stops here, instead of rejecting every message.
db.execute("CREATE TABLE IF NOT EXISTS example_revenue (order_id text PRIMARY KEY, cents bigint NOT NULL)")


def apply(body):
    payment = json.loads(body)
    db.execute(
        "INSERT INTO example_revenue VALUES (%s, %s)"
        " ON CONFLICT (order_id) DO UPDATE SET cents = example_revenue.cents + excluded.cents",
        [payment["order"], payment["cents"]],
    )


def on_message(channel, delivery, properties, body):
    try:
        with db.transaction():
            (first,) = db.execute("SELECT inbox.claim(%s, %s)", [QUEUE, properties.message_id]).fetchone()
            if first and properties.type == "order.paid":
                apply(body)
    except Exception as error:
        if db.closed:
            raise  # An outage is not the message's fault, so it spends none of its retries.
        print("rejected", properties.message_id, repr(error), flush=True)
        channel.basic_reject(delivery.delivery_tag, requeue=False)  # It is retried, then dead-lettered.
    else:
        print("applied" if first else "skipped", properties.message_id, flush=True)
        channel.basic_ack(delivery.delivery_tag)


with pika.BlockingConnection(pika.URLParameters(os.environ["RELAY_AMQP_URL"])) as broker:
    channel = broker.channel()
    channel.basic_qos(prefetch_count=100)
    channel.basic_consume(QUEUE, on_message)  # The relay declares the queue.
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
