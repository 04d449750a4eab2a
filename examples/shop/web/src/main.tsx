import { StrictMode, useMemo } from "react";
import { createRoot } from "react-dom/client";
import { createClient } from "semel";
import { createPrompt } from "semel/prompt";
import { Cart } from "./Cart";
import { Orders } from "./Orders";
import { Panel } from "./Panel";
import { Unconfirmed } from "./Unconfirmed";
import { useView, type View } from "./view";

function Shop({ view }: { view: View }) {
  const client = useMemo(
    () => createClient({ user: view.customer, ask: createPrompt() }),
    [view.customer],
  );
  const semel = { client, isOff: view.switches.includes("semel-off") };
  return (
    <>
      <header>
        <h1>The tea shop</h1>
        <Unconfirmed client={client} />
      </header>
      <main>
        <Cart semel={semel} products={view.products} />
        <Orders semel={semel} orders={view.orders} />
      </main>
      <Panel view={view} />
    </>
  );
}

function App() {
  const view = useView();
  return view && <Shop view={view} />;
}

createRoot(document.body).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
