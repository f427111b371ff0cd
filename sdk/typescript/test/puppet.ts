/** The conformance suite's puppet. `tests/conformance/rust_puppet.rs` lists its orders. */

import { EventEmitter, on, once } from "node:events";
import { createInterface } from "node:readline";

import { connect, ProviderError, start, TeamwakeError } from "teamwake";
import type { Runtime, Submission, Turn, Usage } from "teamwake";

type Order = Record<"op" | "agent" | "thread" | "text" | "request" | "id" | "name", string> &
  Record<"order" | "after" | "after_s", number> & {
    in_turn?: string;
    key?: string;
    give_up_ms?: number;
    steer: boolean;
    arguments: object;
    usage: Usage;
    entry: unknown;
  };

const orders = new EventEmitter();

function say(line: object): void {
  console.log(JSON.stringify(line));
}

async function answer({ order }: Order, work: Promise<unknown>): Promise<void> {
  try {
    say({ order, result: await work });
  } catch (error) {
    if (!(error instanceof TeamwakeError)) throw error;
    say({ order, code: error.code });
  }
}

async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

async function asHost(runtime: Runtime, order: Order): Promise<unknown> {
  const thread = () => runtime.thread(order.thread);
  switch (order.op) {
    case "create_thread":
      return (await runtime.createThread(order.agent)).id;
    case "prompt":
      return (await (await thread()).prompt(order.text, { steer: order.steer })).id;
    case "outcome":
      return (await runtime.request(order.request)).outcome();
    case "info":
    case "interrupt":
      return (await thread())[order.op]();
    case "turns":
    case "transcript":
      return all<unknown>((await thread())[order.op]());
    case "approvals":
    case "questions":
      return runtime[order.op]();
    case "approve":
      return runtime.approve(order.id);
    case "answer":
      return runtime.answer(order.id, order.text);
    case "remind":
      return (await thread()).remind(order.text, 1000 * order.after_s);
    case "cancel_timer":
      return runtime.cancelTimer(order.id);
    case "last_event":
      return runtime.lastEvent();
    case "follow":
      for await (const event of runtime.events(order.after)) say({ event });
      return;
    case "close":
      return runtime.close({ patienceMs: 0 });
  }
}

async function agent(turn: Turn): Promise<string | undefined> {
  const { envelope, thread, text, mail, resumes, signal } = turn;
  const own = on(orders, envelope.turn, { signal }) as AsyncIterable<[Order]>;
  const tools = turn.tools.definitions.map((tool) => tool.name);
  say({ turn: { envelope, thread, text, mail, resumes, tools } });
  try {
    for await (const [order] of own) {
      if (order.op === "reply") return order.text;
      if (order.op === "throw") throw new RangeError(order.text);
      if (order.op === "fatal") throw ProviderError.fatal(order.text);
      if (order.op === "rate_limited") {
        throw ProviderError.rateLimited(order.text, { retryAfterMs: 0 });
      }
      await answer(order, asAgent(turn, order));
    }
  } finally {
    if (signal.aborted) say({ cancelled: envelope.turn });
  }
}

async function asAgent(turn: Turn, order: Order): Promise<unknown> {
  switch (order.op) {
    case "tool": {
      const signal = order.give_up_ms ? AbortSignal.timeout(order.give_up_ms) : undefined;
      const call = turn.tools.call(order.name, order.arguments, { key: order.key, signal });
      return signal ? call.catch(() => "given up") : call;
    }
    case "report":
      return turn.report({ text: order.text, usage: order.usage });
    case "own_tool":
      return turn.beginTool("Read", "a.txt").complete(order.text);
    case "append":
      return turn.journal.append(order.entry);
    case "journal":
      return turn.journal.read();
    case "ask_permission":
      return turn.askPermission(order.text);
    case "take_steering":
      setImmediate(say, { listening: true });
      for await (const offer of turn.steering()) {
        offer.accept();
        return offer.mail;
      }
  }
}

async function check(work: Submission, signal: AbortSignal): Promise<string | undefined> {
  say({ check: work });
  const [order] = (await once(orders, work.thread.id, { signal })) as [Order];
  if (order.op === "throw") throw new RangeError(order.text);
  return order.op === "refuse" ? order.text : undefined;
}

const settings = JSON.parse(process.env.TEAMWAKE_PUPPET ?? "") as Record<
  "data_dir" | "binary" | "token" | "worker_token",
  string
> & { urls?: string[] };
const { urls: url, token, worker_token: workerToken, data_dir: dataDir, binary } = settings;
const functions = { agents: { plain: agent, checked: agent }, checks: { checked: check } };
const [roles, config] = [{ checked: { may_spawn: [] } }, { batch_window: "10ms" }];
const runtime = await (url
  ? connect({ url, token, workerToken, name: "puppet", ...functions })
  : start({ dataDir, binary, roles, config, ...functions }));

say({ ready: true });
for await (const line of createInterface(process.stdin)) {
  const order = JSON.parse(line) as Order;
  if (order.in_turn === undefined) void answer(order, asHost(runtime, order));
  else orders.emit(order.in_turn, order);
}
