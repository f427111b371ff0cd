// The page without a valid token.

import { hasToken, setToken } from "./api.js";
import { h } from "./dom.js";
import { connect } from "./sync.js";

/** @param {SubmitEvent & {target: HTMLFormElement}} event @returns {void} */
function unlock(event) {
  event.preventDefault();
  setToken((event.target.querySelector("input")?.value ?? "").trim().replace(/^.*#token=/, ""));
  event.target.reset();
  void connect();
}

/** @returns {View} */
export const tokenForm = () => h("form.lock", { onsubmit: unlock },
  h("h1", {}, "teamwake"),
  hasToken() && h("p.warning", { role: "alert" }, "The server refused this token. It is wrong, or from before the server's last start."),
  h("p", { key: "help" }, "Open the link that the server printed, or paste it or a token here. Without a token file, the teamwake command makes a new token at each start."),
  h("input", { type: "password", required: "", autocomplete: "off", "aria-label": "Link or token" }),
  h("button.primary", {}, "Open"),
);
