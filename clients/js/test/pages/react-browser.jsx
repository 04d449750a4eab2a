import { flushSync } from "react-dom";
import { hydrateRoot } from "react-dom/client";
import { App } from "./react.jsx";

window.hydrate = (props) => {
  const root = hydrateRoot(document.getElementById("root"), <App {...props} />);
  window.render = (props) => flushSync(() => root.render(<App {...props} />));
};
