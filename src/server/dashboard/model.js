// What the page knows of the runtime. The present comes from listings, and history from events.

/** How much history stays in memory. */
const KEPT = { items: 5000, turns: 5000, lines: 80, lineLength: 4000 };

export const model = {
  /** @type {Link} */
  link: "connecting",
  /** The number of the last event that was applied. */
  seq: 0,
  /** How far the server's clock is ahead of ours, in milliseconds. */
  skew: 0,
  /** @type {Map<string, Thread>} */
  threads: new Map(),
  /** @type {Map<string, Team>} */
  teams: new Map(),
  /** @type {Approval[]} */
  approvals: [],
  /** @type {Map<string, Item>} */
  items: new Map(),
  /** @type {Map<string, Turn>} */
  turns: new Map(),
  /** Each thread's latest output. @type {Map<string, Line[]>} */
  output: new Map(),
  /** When each thread last showed a sign of life. @type {Map<string, number>} */
  active: new Map(),
  /** The threads that the watchdog has found silent. @type {Set<string>} */
  stalled: new Set(),
  /** Until when each agent is rate-limited. @type {Map<string, number>} */
  rateLimitedUntil: new Map(),
};

/** The server's time. @returns {number} */
export const now = () => Date.now() + model.skew;

/** @type {Record<string, "thread" | "team" | "turn" | "item">} */
const ID_KINDS = { th: "thread", tm: "team", tn: "turn", it: "item" };

/** What an id names, by the patterns that the API gives ids. `host` and `runtime` name none of these. @param {string} id */
export const kindOf = (id) => ID_KINDS[id.split("_")[0] ?? ""];

/** The thread that an item or a turn belongs to. @param {string} id @returns {string} */
export const owner = (id) => `th_${id.split("_")[1]}`;

/** @param {string} id a thread, `host` or `runtime` @returns {string} */
export const nameOf = (id) => model.threads.get(id)?.name ?? id;

/** @param {Thread} thread @returns {number | undefined} */
export const lastActive = (thread) => Math.max(thread.last_active ?? 0, model.active.get(thread.id) ?? 0) || undefined;

/** @param {Thread} thread @returns {boolean} */
export const isStalled = (thread) =>
  thread.status === "working" && model.stalled.has(thread.id) && (thread.last_active ?? 0) <= (model.active.get(thread.id) ?? 0);

/** @returns {void} */
export function forgetHistory() {
  for (const known of [model.items, model.turns, model.output, model.active, model.stalled]) known.clear();
}

/** @param {StoredEvent} event @returns {void} */
export function apply(event) {
  const { at } = event;
  model.seq = event.seq;
  if ("turn" in event && event.turn && event.type !== "items-settled") {
    model.active.set(owner(event.turn), at);
    model.stalled.delete(owner(event.turn));
  }
  switch (event.type) {
    case "item-admitted": {
      const { item: id, kind, from, wakes } = event;
      model.items.set(id, { id, kind, from, to: owner(id), wakes, at, fate: { state: "pending" }, tries: [] });
      return trim(model.items, KEPT.items);
    }
    case "items-settled":
      return setFate(event.items, { state: event.state, turn: event.turn, reason: event.reason }, at);
    case "turn-started":
      model.turns.set(event.turn, { id: event.turn, thread: owner(event.turn), start: at, status: "running" });
      trim(model.turns, KEPT.turns);
      return setFate(event.items, { state: "in-turn", turn: event.turn }, at);
    case "items-steered":
      return setFate(event.items, { state: "in-turn", turn: event.turn }, at);
    case "items-read":
      return setFate(event.items, { state: "covered", turn: event.turn }, at);
    case "turn-ended":
      return endTurn(event.turn, event.status, event.cause, at);
    case "turn-stalled":
      model.stalled.add(owner(event.turn));
      return;
    case "progress": {
      const { text, tool } = event.progress;
      if (text) addOutput(owner(event.turn), { at, turn: event.turn, kind: "text", text });
      if (tool) addOutput(owner(event.turn), { at, turn: event.turn, kind: "tool", text: tool });
      return;
    }
    case "session-failed":
      return addOutput(event.thread, { at, turn: "", kind: "error", text: event.cause });
    case "session-warning":
      return addOutput(event.thread, { at, turn: "", kind: "warning", text: event.cause });
    case "said-after-turn":
      return addOutput(event.thread, { at, turn: "", kind: "text", text: `${event.text.slice(0, KEPT.lineLength - 2)}\n` });
    case "rate-limited":
      model.rateLimitedUntil.set(event.agent, event.until);
      return;
    case "agent-resumed":
      model.rateLimitedUntil.delete(event.agent);
      return;
    case "purged":
      return forget(event.id);
  }
}

/** Forgets a thread or a team, and all that it sent, got and did. @param {string} id @returns {void} */
function forget(id) {
  for (const known of [model.threads, model.teams, model.output, model.active]) known.delete(id);
  for (const item of model.items.values()) if (item.to === id || item.from === id) model.items.delete(item.id);
  for (const turn of model.turns.values()) if (turn.thread === id) model.turns.delete(turn.id);
}

/** @param {string[]} ids @param {ItemState} fate @param {number} at @returns {void} */
function setFate(ids, fate, at) {
  for (const item of ids.map((id) => model.items.get(id))) {
    if (!item) continue;
    const lastTry = item.tries.at(-1);
    // An item is settled when its turn ends. It then keeps the earlier time at which that turn took it.
    const isSameTurn = fate.turn !== undefined && fate.turn === item.fate.turn;
    if (lastTry && lastTry.turn === fate.turn) {
      // The turn did not complete and settles the item all the same, so there is no further try.
      item.tries.pop();
      item.takenAt = lastTry.takenAt;
    } else if (!isSameTurn) {
      item.takenAt = Math.min(at, model.turns.get(fate.turn ?? "")?.end ?? at);
    }
    item.fate = fate;
  }
}

/** @param {string} id @param {Turn["status"]} status @param {string | null} cause @param {number} at @returns {void} */
function endTurn(id, status, cause, at) {
  const turn = model.turns.get(id);
  if (turn) Object.assign(turn, { end: at, status });
  if (status === "completed") return;
  addOutput(owner(id), { at, turn: id, kind: "error", text: cause ?? status });
  // Its items are pending again, unless the next event settles them.
  for (const item of model.items.values()) {
    if (item.fate.turn !== id) continue;
    item.tries.push({ turn: id, takenAt: item.takenAt ?? at, until: at });
    Object.assign(item, { fate: { state: "pending" }, takenAt: undefined });
  }
}

/** @param {string} thread @param {Line} line @returns {void} */
function addOutput(thread, line) {
  const lines = model.output.get(thread) ?? [];
  const last = lines.at(-1);
  if (last?.kind === "text" && line.kind === "text" && last.turn === line.turn) {
    Object.assign(last, { at: line.at, text: (last.text + line.text).slice(-KEPT.lineLength) });
  } else {
    lines.push(line);
  }
  model.output.set(thread, lines.slice(-KEPT.lines));
}

/** @param {Map<string, unknown>} map @param {number} size @returns {void} */
function trim(map, size) {
  for (const oldest of map.keys()) {
    if (map.size <= size) return;
    map.delete(oldest);
  }
}
