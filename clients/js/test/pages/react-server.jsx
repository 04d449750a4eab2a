import { renderToString } from "react-dom/server.browser";
import { App } from "./react.jsx";

export const render = (props) => renderToString(<App {...props} />);
