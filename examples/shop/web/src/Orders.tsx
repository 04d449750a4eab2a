import { useState, type ReactNode } from "react";
import { Payment } from "./Payment";
import type { Semel } from "./useForm";
import { baht, sendJson, type Order } from "./view";

export function Orders({ semel, orders }: { semel: Semel; orders: Order[] }): ReactNode {
  const [ticked, setTicked] = useState<number[]>([]);
  const [said, setSaid] = useState("");

  // The same orders are the same appeal, so this form needs no guard.
  async function appeal(fields: FormData): Promise<void> {
    const orders = ticked.map((value) => ({ field: "order", value }));
    const answer = await sendJson("POST", "/.semel/appeals", {
      orders,
      reason: fields.get("reason"),
    }).catch(() => undefined);
    if (!answer?.ok)
      return setSaid("The appeal was not filed. Orders placed with Semel off are unknown to it.");
    const { state }: { state: string } = await answer.json();
    setSaid(state === "open" ? "Support will look into it." : `Support has decided: ${state}.`);
    setTicked([]);
  }

  return (
    <section aria-labelledby="orders">
      <h2 id="orders">Orders</h2>
      {orders.length === 0 && <p>None yet.</p>}
      {orders.map((order) => (
        <article key={order.id} aria-label={`Order ${order.id}`}>
          <div className="row">
            <label>
              <input
                type="checkbox"
                checked={ticked.includes(order.id)}
                onChange={({ target }) =>
                  setTicked(
                    target.checked ? [...ticked, order.id] : ticked.filter((id) => id !== order.id),
                  )
                }
              />{" "}
              <strong>Order {order.id}</strong> {order.summary} <small>{baht(order.total)}</small>
            </label>
            <span className={`state ${order.state}`}>{order.state}</span>
          </div>
          {order.note && <p>{order.note}</p>}
          {order.state === "unpaid" && <Payment semel={semel} order={order.id} />}
        </article>
      ))}
      {orders.length > 1 && (
        <form action={appeal}>
          <label>
            Ordered twice by mistake? Tick those orders, and say what happened.
            <textarea name="reason" required maxLength={2000} />
          </label>
          <button disabled={ticked.length < 2 || semel.isOff}>Appeal</button>
          <p role="status">{said}</p>
        </form>
      )}
    </section>
  );
}
