/** What is done with each message of one link: sessions, turns and checks. */

import { setMaxListeners } from "node:events";
import { inspect } from "node:util";

import { ProviderError } from "./errors.js";
import type { Link } from "./link.js";
import type { Submission } from "./openapi.js";
import type { Call, CallCheck, OpenSession, RunTurn } from "./protocol.js";
import type { Log } from "./servers.js";
import { endsWithin } from "./time.js";
import { Turn } from "./turn.js";

type Text = string | undefined | void;

/** Runs a turn, and returns the reply. */
export type Agent = (turn: Turn) => Promise<Text> | Text;
/** Returns nothing to pass the work, or else what the agent is to be told. */
export type Check = (work: Submission, signal: AbortSignal) => Promise<Text> | Text;

export interface Functions {
  agents: Map<string, Agent>;
  checks: Map<string, Check>;
}

/** Leave to begin that took longer than this to arrive may have been overtaken. */
const FRESH_MS = 1000;
const END_WITHIN_MS = 5000;
const ABANDON_AFTER_MS = 1000;
const MOST_CAUSES = 8;

/** The work on one of the coordinator's requests. */
interface Work {
  id: number | undefined;
  controller: AbortController;
  done: Promise<void>;
}

export class Shift {
  readonly #sessions = new Map<number, OpenSession>();
  readonly #turns = new Map<string, { session: number; turn: Turn; work: Work }>();
  readonly #work = new Set<Work>();

  constructor(
    private readonly link: Link,
    private readonly functions: Functions,
    private readonly log: Log,
  ) {}

  handle({ id, method, params }: Call): void {
    switch (method) {
      case "session/open":
        this.#sessions.set(params.session, params);
        return this.link.answer(id, {});
      case "session/usable":
        return this.link.answer(id, true);
      case "session/close":
        this.#answerLater(id, new AbortController(), this.#close(params.session));
        return;
      case "turn/run":
        return this.#startTurn(id, params);
      case "turn/steer": {
        const answer = (accepted: boolean): void => this.link.answer(id, accepted);
        const running = this.#turns.get(params.turn);
        return running ? running.turn.offer(params, answer) : answer(false);
      }
      case "turn/cancel":
        return this.#turns.get(params.turn)?.work.controller.abort();
      case "check/call": {
        const controller = new AbortController();
        this.#answerLater(id, controller, this.#check(params, controller.signal));
        return;
      }
      case "request/cancel":
        return [...this.#work].find((work) => work.id === params.id)?.controller.abort();
      default:
        return this.link.refuse(id, `there is no method \`${String(method)}\``);
    }
  }

  /** Cancels every function, and waits a while for them to end. */
  async end(): Promise<void> {
    for (const work of this.#work) work.controller.abort();
    const ending = Promise.all([...this.#work].map((work) => work.done));
    if (!(await endsWithin(Math.min(END_WITHIN_MS, this.link.leaseMs / 3), ending))) {
      this.log("some of teamwake's functions ignore their signal, and still run");
    }
  }

  #answerLater(
    id: number | undefined,
    controller: AbortController,
    result: Promise<unknown>,
  ): Work {
    const done = result
      .then((value) => this.link.answer(id, value))
      .catch((error: unknown) => this.link.refuse(id, describe(error)))
      .finally(() => this.#work.delete(work));
    const work = { id, controller, done };
    this.#work.add(work);
    return work;
  }

  async #close(session: number): Promise<null> {
    this.#sessions.delete(session);
    const work = [...this.#turns.values()].find((running) => running.session === session)?.work;
    // A turn that still runs has had its five seconds. Its thread must be able to go on.
    work?.controller.abort();
    if (work && !(await endsWithin(ABANDON_AFTER_MS, work.done))) {
      this.log("an agent of teamwake's ignores its signal, and still runs");
      this.#work.delete(work);
    }
    return null;
  }

  #startTurn(id: number | undefined, run: RunTurn): void {
    const session = this.#sessions.get(run.session);
    const agent = session && this.functions.agents.get(session.provider);
    if (!session || !agent) return this.link.refuse(id, `there is no session ${run.session}`);
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const turn = new Turn(this.link, session, run, controller.signal);
    const ending = this.#run(agent, turn).finally(() => {
      // This cancels the calls that it has left behind, before the turn's end is sent.
      controller.abort();
      this.#turns.delete(run.turn);
    });
    const work = this.#answerLater(id, controller, ending);
    this.#turns.set(run.turn, { session: run.session, turn, work });
  }

  async #run(agent: Agent, turn: Turn): Promise<object> {
    const id = turn.envelope.turn;
    if (!(await this.#mayBegin(id, turn.signal))) {
      return { error: { kind: "retryable", message: "it is no longer wanted" } };
    }
    this.link.notify("turn/began", { turn: id });
    try {
      return { reply: text(await agent(turn)) ?? "" };
    } catch (error) {
      if (!turn.signal.aborted && this.link.endCause === undefined) {
        this.log(`the agent ${turn.thread.agent} failed in ${id}: ${describe(error)}`);
      }
      return { error: failure(error) };
    }
  }

  /** The turn may have waited in a socket, or for a blocked event loop, and be stale by now. */
  async #mayBegin(turn: string, signal: AbortSignal): Promise<boolean> {
    for (;;) {
      const askedAt = performance.now();
      const asking = this.link.request<boolean>("turn/begin", { turn }, signal);
      if (!(await asking.catch(() => false))) return false;
      if (performance.now() - askedAt < FRESH_MS) return !signal.aborted;
    }
  }

  async #check({ check, work }: CallCheck, signal: AbortSignal): Promise<object> {
    try {
      const run = this.functions.checks.get(check);
      if (run === undefined) throw new Error(`there is no check of ${check}`);
      const refusal = text(await run(work, signal));
      if (refusal === undefined) return { end: "passed" };
      return { end: "refused", text: refusal || "The check gave no reason." };
    } catch (error) {
      if (!signal.aborted) this.log(`the check of ${check} failed: ${describe(error)}`);
      return { end: "broken", text: describe(error) };
    }
  }
}

function text(result: unknown): string | undefined {
  if (result === undefined || result === null) return undefined;
  if (typeof result === "string") return result;
  const kind = typeof result;
  throw ProviderError.fatal(`the function must return a string or nothing, and not \`${kind}\``);
}

function failure(error: unknown): object {
  if (!(error instanceof ProviderError)) return { kind: "retryable", message: describe(error) };
  const wait = error.retryAfterMs ?? NaN;
  const retry_after_ms = wait >= 0 ? Math.ceil(Math.min(wait, 1e12)) : null;
  return { kind: error.kind, message: describe(error), retry_after_ms };
}

/** The stack of an error, and those of its causes. Their other fields may hold secrets. */
function describe(thrown: unknown): string {
  const parts: string[] = [];
  for (let error = thrown; parts.length < MOST_CAUSES; error = error.cause) {
    if (!(error instanceof Error)) {
      if (error !== undefined || parts.length === 0) parts.push(inspect(error));
      break;
    }
    parts.push(error.stack?.includes(error.message) ? error.stack : String(error));
  }
  return parts.join("\nCaused by: ").replace(/^ProviderError: /, "");
}
