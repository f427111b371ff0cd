// Calls to the HTTP API that serves this page.

const BASE = import.meta.url.replace(/\/dashboard\/[^/]*$/, "");
const TOKEN_KEY = `teamwake token ${BASE}`;
/** The server sends a comment every 15 seconds, so a stream this silent has died. */
const SILENCE_MS = 40_000;

export class Refusal extends Error {
  /** @param {Schemas["ApiError"]} body */
  constructor({ error }) {
    super(error.message);
    this.code = error.code;
  }
}

/** Takes the token out of the address, where history and screenshots would keep it. @returns {void} */
export function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  setToken(token);
  history.replaceState(null, "", location.pathname);
}

/** @param {string} token @returns {void} */
export function setToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token.replace(/[^\x20-\x7e]/g, ""));
}

/** @param {string} path @param {RequestInit} [options] @returns {Promise<Response>} */
async function send(path, options) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY) ?? ""}` };
  const response = await fetch(BASE + path, { ...options, headers, cache: "no-store" });
  if (response.ok) return response;
  const unexplained = { error: { code: "unknown", message: `the server answered ${response.status}` } };
  throw new Refusal(await response.json().catch(() => unexplained));
}

/** A route with its `{id}` filled in. @param {keyof Paths} route @param {string} id @returns {string} */
export const pathOf = (route, id) => route.replace("{id}", id);

/** @template {Route<"get">} R @param {R} route @param {string} [id] @returns {Promise<Answer<"get", R>>} */
export async function get(route, id = "") {
  return (await send(pathOf(route, id))).json();
}

/** @template {Route<"post">} R @param {R} route @param {string} id @param {PostBody<R>} body @returns {Promise<Answer<"post", R>>} */
export async function post(route, id, body) {
  return (await send(pathOf(route, id), { method: "POST", body: JSON.stringify(body) })).json();
}

/**
 * Every page of a list.
 * @template {"/v1/threads" | "/v1/teams"} R @param {R} route @returns {Promise<Entry<R>[]>}
 */
export async function list(route) {
  const all = [];
  let after = "";
  while (true) {
    /** @type {Omit<Schemas["ThreadInfoPage"], "items"> & {items: Entry<R>[]}} */
    const page = await (await send(`${route}?limit=1000${after}`)).json();
    all.push(...page.items);
    if (page.next === null) return all;
    after = `&after=${page.next}`;
  }
}

/**
 * The events after a number, until the connection ends. `EventSource` cannot send the token.
 * @param {number} after @param {AbortSignal} signal @returns {AsyncGenerator<StoredEvent>}
 */
export async function* events(after, signal) {
  const silent = new AbortController();
  const response = await send(`/v1/events?after=${after}`, { signal: AbortSignal.any([signal, silent.signal]) });
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  while (true) {
    const timer = setTimeout(() => silent.abort(), SILENCE_MS);
    const { value, done } = await reader.read().finally(() => clearTimeout(timer));
    if (done) return;
    const lines = (unfinishedLine + value).split("\n");
    unfinishedLine = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const data = JSON.parse(line.slice("data:".length));
      if ("error" in data) throw new Refusal(data);
      yield data;
    }
  }
}
