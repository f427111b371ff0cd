// Calls to the HTTP API that serves this page.

const BASE = import.meta.url.replace(/\/dashboard\/[^/]*$/, "");
const TOKEN_KEY = `teamwake token ${BASE}`;
/** The server sends a comment every 15 seconds, so a stream this silent has died. */
const SILENCE_MS = 40_000;
const READ_TIMEOUT_MS = 20_000;

let onlyReads = false;

/** Whether the server has said that the token can only look. @returns {boolean} */
export const isReadOnly = () => onlyReads;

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

/** @returns {boolean} */
export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** @param {string} path @param {RequestInit} options @returns {Promise<Response>} */
async function send(path, options) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY) ?? ""}` };
  const response = await fetch(BASE + path, { ...options, headers, cache: "no-store" });
  if (response.ok) {
    onlyReads = response.headers.get("teamwake-access") === "read";
    return response;
  }
  const unexplained = { error: { code: "unknown", message: `the server answered ${response.status}` } };
  throw new Refusal(await response.json().catch(() => unexplained));
}

/** A route with its placeholders filled in, in their order. @param {keyof Paths} route @param {Ids} ids @returns {string} */
export function pathOf(route, ids) {
  const values = [ids].flat();
  return route.replace(/\{\w+\}/g, () => encodeURIComponent(values.shift() ?? ""));
}

/** @template {Route<"get">} R @param {R} route @param {Ids} [ids] @param {Query<R>} [query] @returns {Promise<Answer<"get", R>>} */
export async function get(route, ids = [], query = undefined) {
  const given = Object.entries(query ?? {}).filter(([, value]) => value !== undefined && value !== null);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return (await send(`${pathOf(route, ids)}?${search}`, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) })).json();
}

/** @template {Route<"post">} R @param {R} route @param {Ids} ids @param {PostBody<R>} body @returns {Promise<Answer<"post", R>>} */
export async function post(route, ids, body) {
  return (await send(pathOf(route, ids), { method: "POST", body: JSON.stringify(body) })).json();
}

/** Why a call failed, for a person. @param {unknown} error @returns {string} */
export const causeOf = (error) => (error instanceof Refusal ? error.message : "the server does not answer");

/**
 * Every page of a list.
 * @template {"/v1/threads" | "/v1/teams"} R @param {R} route @returns {Promise<Listed<R>[]>}
 */
export async function list(route) {
  const all = [];
  let after = "";
  while (true) {
    /** @type {Omit<Schemas["ThreadInfoPage"], "items"> & {items: Listed<R>[]}} */
    const page = await (await send(`${route}?limit=1000${after}`, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) })).json();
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
    for (const line of lines.filter((field) => field.startsWith("data:"))) {
      const data = JSON.parse(line.slice("data:".length));
      if ("error" in data) throw new Refusal(data);
      yield data;
    }
  }
}
