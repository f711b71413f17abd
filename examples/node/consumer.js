// Adds up the payments in the queue "billing", each exactly once.
//
// It exits when it loses either server. Run it under a supervisor: the broker keeps what was not acknowledged.
import amqp from "amqplib";
import pg from "pg";

const queue = "billing";

const db = new pg.Client({ connectionString: process.env.RELAY_DATABASE_URL });
await db.connect();
await db.query("SELECT inbox.clean_up()"); // Without an inbox this stops here, instead of rejecting every message.
await db.query("CREATE TABLE IF NOT EXISTS example_revenue (order_id text PRIMARY KEY, cents bigint NOT NULL)");

const broker = await amqp.connect(process.env.RELAY_AMQP_URL);
broker.on("close", () => process.exit(1));
const channel = await broker.createChannel();

async function apply(body) {
  const payment = JSON.parse(body);
  await db.query(
    `INSERT INTO example_revenue VALUES ($1, $2)
     ON CONFLICT (order_id) DO UPDATE SET cents = example_revenue.cents + excluded.cents`,
    [payment.order, payment.cents],
  );
}

async function onMessage(message) {
  if (message === null) throw new Error(`the queue ${queue} was deleted`);
  const id = message.properties.messageId;
  try {
    await db.query("BEGIN");
    const [{ first }] = (await db.query("SELECT inbox.claim($1, $2) AS first", [queue, id])).rows;
    if (first && message.properties.type === "order.paid") await apply(message.content);
    await db.query("COMMIT");
    console.log(first ? "applied" : "skipped", id);
    channel.ack(message);
  } catch (error) {
    await db.query("ROLLBACK"); // In an outage this throws, so the message spends none of its retries.
    console.log("rejected", id, JSON.stringify(error.message));
    channel.reject(message, false); // It is retried, then dead-lettered.
  }
}

// amqplib does not await its callback. The chain keeps messages in order, and out of each other's transaction.
let previous = Promise.resolve();
await channel.prefetch(100);
await channel.consume(queue, (message) => (previous = previous.then(() => onMessage(message))));
