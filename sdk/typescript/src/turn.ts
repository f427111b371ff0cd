/** What an agent is handed for one turn. */

import { EventEmitter, on } from "node:events";

import { encode, fields, invalid, only } from "./arguments.js";
import type { Link } from "./link.js";
import type * as types from "./openapi.js";
import type { OpenSession, RunTurn, SteerTurn } from "./protocol.js";
import type { Options } from "./routes.js";

/** teamwake's tools. They act as the turn's thread, and only while the turn runs. */
export interface Tools {
  /** Those that the agent's role has, to hand to a model. */
  readonly definitions: readonly types.ToolDefinition[];

  /**
   * Calls a tool, and returns its result. The arguments may be JSON text.
   *
   * A refusal is a `TeamwakeError`, whose message tells a model what to do instead. If a turn of this
   * thread has called the tool with this `key`, that result is returned and nothing done. To give a
   * call up, abort its `signal`: only then does the mail in its result stay unread.
   */
  call<Result = unknown>(
    name: string,
    args?: object | string,
    options?: { key?: string; signal?: AbortSignal },
  ): Promise<Result>;
}

/** The thread's list of JSON entries. It survives a crash in mid-turn. */
export interface Journal {
  /** All entries, oldest first. */
  read<Entry = unknown>(): Promise<Entry[]>;
  /** When this returns, the entry is on disk, and so is all that the turn has reported. */
  append(entry: unknown): Promise<void>;
  /** Puts these entries in the place of all earlier ones. */
  replace(entries: readonly unknown[]): Promise<void>;
}

/** A call of one of the agent's own tools, which its transcript shows as running. */
export interface RunningTool {
  /** Ends the call with its result. */
  complete(result: string): void;
  /** Ends the call with the cause of its failure. */
  fail(cause: string): void;
}

/** Mail whose sender wants it to reach the running turn. */
export interface Steer {
  /** The items, with their whole bodies. */
  readonly mail: readonly types.Mail[];
  /** The same, for a model. */
  readonly text: string;
  /** Makes the items part of this turn. Otherwise they stay in the inbox for the next. */
  accept(): void;
}

/** A turn has at least one item. */
interface TurnMail extends ReadonlyArray<types.Mail> {
  at(index: 0 | -1): types.Mail;
  at(index: number): types.Mail | undefined;
}

type ActionOptions = Partial<Options<types.Action, "title" | "input">> & { signal?: AbortSignal };

/** One turn: why it runs, what to tell the model, and the tools that are bound to it. */
export class Turn {
  /** Why this turn runs, exactly as it is stored. */
  readonly envelope: types.Envelope;
  /** Who the thread is. */
  readonly thread: types.ThreadContext;
  /** The prompt for a model. It says all that the envelope says, and cuts long bodies. */
  readonly text: string;
  /** The envelope's items with their whole bodies, for an agent that is code. */
  readonly mail: TurnMail;
  /** If it goes on with work that failed or was cut off: the first turn that tried it. */
  readonly resumes: string | null;
  /** The requests that earlier turns have had, and that its reply may end too. */
  readonly earlierRequests: readonly string[];
  /** The model to use, or null for the agent's own default. */
  readonly model: string | null;
  /** The mode to use, or null for the agent's own default. */
  readonly mode: string | null;
  /** The policy that `askPermission` follows. */
  readonly permissions: types.Permissions;
  /** Whether the agent may change nothing, because its plan is not approved yet. */
  readonly needsPlan: boolean;
  /** Aborted when the turn should end early, and once it has ended. End within five seconds. */
  readonly signal: AbortSignal;
  readonly tools: Tools;
  readonly journal: Journal;

  readonly #link: Link;
  readonly #offers = new EventEmitter();
  /** The way to answer each offer that has had no answer. */
  readonly #unanswered = new Map<Steer, (accepted: boolean) => void>();
  #calls = 0;

  /** @internal */
  constructor(link: Link, session: OpenSession, run: RunTurn, signal: AbortSignal) {
    this.#link = link;
    this.envelope = run.envelope;
    this.thread = session.thread;
    this.text = run.text;
    this.mail = run.mail as unknown as TurnMail;
    this.resumes = run.resumes;
    this.earlierRequests = run.owed;
    this.model = run.model;
    this.mode = run.mode;
    this.permissions = run.permissions;
    this.needsPlan = run.needs_plan;
    this.signal = signal;
    this.tools = {
      definitions: session.tools,
      call: (name, args = {}, options = {}) => {
        only(options, "key", "signal");
        const call = { turn: run.turn, name, arguments: args, key: options.key };
        return link.request("turn/tool", call, signal, options.signal);
      },
    };
    this.journal = journal(link, run);
    signal.addEventListener("abort", () => this.#declineAll());
  }

  /** Reports more of what the agent says, or usage to add. It never waits. */
  report(progress: { text?: string; usage?: types.Usage }): void {
    const { text, usage } = only(progress, "text", "usage");
    if (text !== undefined) this.#note({ progress: { text: String(text) } });
    if (usage !== undefined) this.#note({ progress: { usage: checked(usage) } });
  }

  /** Tells the watchdog that the agent is alive, when there is nothing to report. */
  heartbeat(): void {
    this.#note();
  }

  /** Records a call of a tool of the agent's own. teamwake's tools record themselves. */
  beginTool(title: string, args = ""): RunningTool {
    const number = this.#calls++;
    const report = (status: types.ToolStatus, result: string): void => {
      const call = {
        title: String(title),
        arguments: String(args),
        result: String(result),
        status,
      };
      this.#note({ call: [number, call] });
    };
    this.#note({ progress: { tool: String(title) } });
    report("running", "");
    return {
      complete: (result) => report("completed", result),
      fail: (cause) => report("failed", cause),
    };
  }

  /** Whether the agent may do something. Under the policy `ask`, this waits for the host. */
  askPermission(title: string, options: ActionOptions = {}): Promise<boolean> {
    only(options, "detail", "kind", "readOnly", "outside", "signal");
    const { signal, detail = "", readOnly = false, ...more } = options;
    const action = { title, detail, ...fields({ readOnly, ...more }) };
    const params = { turn: this.envelope.turn, action };
    return this.#link.request("turn/permission", params, this.signal, signal);
  }

  /**
   * The mail that senders want to reach this turn, for as long as this is being iterated. An offer
   * that is not accepted before the next is asked for stays in the inbox.
   */
  async *steering(): AsyncGenerator<Steer, void> {
    try {
      for await (const [steer] of on(this.#offers, "offer", { signal: this.signal })) {
        this.signal.throwIfAborted();
        yield steer as Steer;
        this.#answer(steer as Steer, false);
      }
    } catch (error) {
      if (!this.signal.aborted) throw error;
    } finally {
      this.#declineAll();
    }
  }

  /** @internal */
  offer({ mail, text }: SteerTurn, answer: (accepted: boolean) => void): void {
    const steer: Steer = { mail, text, accept: () => this.#answer(steer, true) };
    this.#unanswered.set(steer, answer);
    if (this.signal.aborted || !this.#offers.emit("offer", steer)) this.#answer(steer, false);
  }

  #answer(steer: Steer, accepted: boolean): void {
    this.#unanswered.get(steer)?.(accepted);
    this.#unanswered.delete(steer);
  }

  #declineAll(): void {
    for (const steer of this.#unanswered.keys()) this.#answer(steer, false);
  }

  #note(...notes: object[]): void {
    this.#link.notify("turn/progress", { turn: this.envelope.turn, notes });
  }
}

/** It takes no signal, so that a turn which is cancelled can still store how far it has got. */
function journal(link: Link, { session, turn }: RunTurn): Journal {
  const write = async (entries: readonly unknown[], replaces: boolean): Promise<void> => {
    const texts = entries.map((entry) => encode(entry ?? null));
    await link.request("turn/journal", { turn, entries: texts, replaces });
  };
  return {
    read: async <Entry>() => {
      const entries = await link.request<string[]>("session/journal", { session });
      return entries.map((entry) => JSON.parse(entry) as Entry);
    },
    append: (entry) => write([entry], false),
    replace: (entries) => write(entries, true),
  };
}

/** A note has no answer, so one that the runtime would refuse must fail here. */
function checked({ input_tokens, output_tokens, cost }: types.Usage): types.Usage {
  const isCount = (count: number): boolean => Number.isSafeInteger(count) && count >= 0;
  if (!isCount(input_tokens) || !isCount(output_tokens) || !Number.isFinite(cost)) {
    throw invalid("usage needs whole `input_tokens` and `output_tokens`, and a `cost`");
  }
  return { input_tokens, output_tokens, cost };
}
