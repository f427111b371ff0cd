// What the page knows of the runtime. The present comes from listings, and history from events.

/** How much history stays in memory. */
const KEPT = { items: 5000, turns: 5000, lines: 80, lineLength: 4000 };

export const model = {
  /** @type {Link} */
  link: "connecting",
  /** The last event that was applied, and the server's clock less ours. */
  seq: 0,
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
  resting: new Map(),
};

/** The server's time. @returns {number} */
export const now = () => Date.now() + model.skew;

/** The thread that an item, a turn or an approval belongs to. @param {string} id @returns {string} */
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
      return move(event.items, { state: event.state, turn: event.turn, reason: event.reason }, at);
    case "turn-started":
      model.turns.set(event.turn, { id: event.turn, thread: owner(event.turn), start: at, status: "running" });
      trim(model.turns, KEPT.turns);
      return move(event.items, { state: "in-turn", turn: event.turn }, at);
    case "items-steered":
      return move(event.items, { state: "in-turn", turn: event.turn }, at);
    case "items-read":
      return move(event.items, { state: "covered", turn: event.turn }, at);
    case "turn-ended":
      return endTurn(event.turn, event.status, event.cause, at);
    case "turn-stalled":
      return void model.stalled.add(owner(event.turn));
    case "progress": {
      const { text, tool } = event.progress;
      if (text ?? tool) say(owner(event.turn), { at, turn: event.turn, kind: text ? "text" : "tool", text: text ?? tool ?? "" });
      return;
    }
    case "session-failed":
      return say(event.thread, { at, turn: "", kind: "error", text: event.cause });
    case "rate-limited":
      return void model.resting.set(event.agent, event.until);
    case "agent-resumed":
      return void model.resting.delete(event.agent);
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

/** @param {string[]} ids @param {Fate} fate @param {number} at @returns {void} */
function move(ids, fate, at) {
  for (const item of ids.map((id) => model.items.get(id))) {
    if (!item) continue;
    // An item is settled when its turn ends, long after that turn took it.
    const sameTurn = fate.turn !== undefined && fate.turn === item.fate.turn;
    if (item.tries.at(-1)?.turn === (fate.turn ?? "")) item.takenAt = item.tries.pop()?.takenAt;
    else if (!sameTurn) item.takenAt = Math.min(at, model.turns.get(fate.turn ?? "")?.end ?? at);
    item.fate = fate;
  }
}

/** @param {string} id @param {string} status @param {string | null} cause @param {number} at @returns {void} */
function endTurn(id, status, cause, at) {
  Object.assign(model.turns.get(id) ?? {}, { end: at, status });
  if (cause === null) return;
  say(owner(id), { at, turn: id, kind: "error", text: cause });
  // They are pending again, unless the next event settles them.
  for (const item of model.items.values()) {
    if (item.fate.turn !== id) continue;
    item.tries.push({ turn: id, takenAt: item.takenAt ?? at, until: at });
    Object.assign(item, { fate: { state: "pending" }, takenAt: undefined });
  }
}

/** @param {string} thread @param {Line} line @returns {void} */
function say(thread, line) {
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
