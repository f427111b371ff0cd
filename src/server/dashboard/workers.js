// The workers, and the threads on each.

import { h } from "./dom.js";
import { model, threadsWhere } from "./model.js";
import { badge, empty, facts, link, rest, shown } from "./parts.js";

const THREADS_SHOWN = 30;
/** The colours are those of the nearest state of a thread. @type {Record<Schemas["WorkerStatus"], string>} */
const STATES = { connected: "live", reconnecting: "stalled", draining: "stopping", lost: "parked" };

/** @returns {Content} */
export function workers() {
  if (model.workers.length === 0) return empty("No worker is connected. Start one with teamwake worker.");
  return model.workers.map(({ name, status, agents, turns, sessions, max_sessions: most }) => {
    const threads = threadsWhere((thread) => thread.worker === name && thread.status !== "stopped");
    const list = `threads on ${name}`;
    const count = shown(list, THREADS_SHOWN);
    return h("article.task", { key: name, id: `worker-${name}` },
      h("h3", {}, `${name} `, badge(STATES[status], status)),
      facts([
        ["Agents", agents.join(", ")],
        ["Load", `${turns} running, ${sessions} of ${most} sessions`],
        ["Threads", threads.length > 0 && threads.slice(0, count).map(({ id }, at) => [at > 0 && ", ", link(id)])],
      ]),
      rest(list, { count, total: threads.length }, "thread"),
    );
  });
}
