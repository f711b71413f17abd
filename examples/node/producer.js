// Pays 1499 cents into the order named on the command line, and announces it in the same transaction.
import pg from "pg";

const order = process.argv[2] ?? "order-1042";

// A transaction needs one client. With a pool, use pool.connect(), not pool.query().
const db = new pg.Client({ connectionString: process.env.RELAY_DATABASE_URL });
await db.connect();
try {
  await db.query("CREATE TABLE IF NOT EXISTS example_orders (id text PRIMARY KEY, paid bigint NOT NULL)");
  await db.query("BEGIN");
  // Change the business row first: its lock puts this order's events in commit order.
  await db.query(
    `INSERT INTO example_orders VALUES ($1, $2)
     ON CONFLICT (id) DO UPDATE SET paid = example_orders.paid + excluded.paid`,
    [order, 1499],
  );
  // Stringify the payload yourself: pg would turn an array into a PostgreSQL array.
  const { rows } = await db.query("SELECT outbox.enqueue($1, $2, key => $3, headers => $4) AS id", [
    "order.paid",
    JSON.stringify({ order, cents: 1499 }),
    order,
    { language: "node" },
  ]);
  await db.query("COMMIT");
  console.log(rows[0].id);
} finally {
  await db.end(); // Without a COMMIT, this rolls back both the change and its event.
}
