import { fields, only } from "./arguments.js";
import type { Client } from "./client.js";
import type * as types from "./openapi.js";
import { Request } from "./request.js";
import type { Options } from "./routes.js";
import { Team } from "./team.js";
import { Tenant } from "./tenant.js";
import { Thread } from "./thread.js";
import { type Approval, approval, type Question, question, type Timer, timer } from "./waiting.js";

const CLOSE_PATIENCE_MS = 10_000;

/** A running teamwake. Get one from `start` or `connect`. */
export class Runtime {
  readonly #client: Client;
  readonly #close: (patienceMs: number) => Promise<void>;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(client: Client, close: (patienceMs: number) => Promise<void>) {
    this.#client = client;
    this.#close = close;
  }

  /** The dashboard's link, which has the token in it. Null while the server is restarting. */
  get dashboard(): string | null {
    const [url] = this.#client.servers.urls;
    return url === undefined ? null : `${url}/#token=${this.#client.token}`;
  }

  /**
   * Gives this program's running turns `patienceMs` to end, and then cancels them. Those spend no
   * attempt, and run again later. A server that `start` has started ends too.
   */
  close(options: { patienceMs?: number } = {}): Promise<void> {
    const { patienceMs = CLOSE_PATIENCE_MS } = only(options, "patienceMs");
    return (this.#closing ??= this.#close(patienceMs));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Creates a thread with no parent. It idles until it is prompted. */
  async createThread(
    agent: string,
    options: Options<types.NewThread, "agent"> = {},
  ): Promise<Thread> {
    const { id } = await this.#client.postKeyed("/v1/threads", [], { ...fields(options), agent });
    return new Thread(this.#client, id);
  }

  /** The handle of a thread or a member. */
  async thread(id: string): Promise<Thread> {
    const thread = new Thread(this.#client, id);
    await thread.info();
    return thread;
  }

  /** The handle of a team, even an archived one. */
  async team(id: string): Promise<Team> {
    const { lead } = await this.#client.get("/v1/teams/{id}", [id]);
    return new Team(this.#client, id, new Thread(this.#client, lead));
  }

  /** The handle of a request, whoever made it. */
  async request(id: string): Promise<Request> {
    const request = new Request(this.#client, id);
    await request.tryOutcome();
    return request;
  }

  /** The handle of a tenant. It need have no tree yet. */
  tenant(name: string): Tenant {
    return new Tenant(this.#client, name);
  }

  /** An item, and what has become of it. */
  item(id: string): Promise<types.ItemInfo> {
    return this.#client.get("/v1/items/{id}", [id]);
  }

  /** A turn: what started it, and how it ended. */
  turn(id: string): Promise<types.TurnInfo> {
    return this.#client.get("/v1/turns/{id}", [id]);
  }

  /** Every thread, or those of one root's tree, oldest first. */
  threads(after?: string, options: { root?: string } = {}): AsyncGenerator<types.ThreadInfo, void> {
    const { root } = only(options, "root");
    return this.#client.pages("/v1/threads", [], "after", { after, root });
  }

  /** Every team, oldest first, archived ones included. */
  teams(after?: string): AsyncGenerator<types.TeamInfo, void> {
    return this.#client.pages("/v1/teams", [], "after", { after });
  }

  /**
   * The events after this number, without a gap or a repeat, through any outage. Pass `lastEvent()`
   * for only new ones. It ends when the runtime is closed.
   */
  events(after = 0, options: { signal?: AbortSignal } = {}): AsyncGenerator<types.Event, void> {
    return this.#client.events(after, only(options, "signal").signal);
  }

  /** The number of the latest event, or 0 if there is none. */
  async lastEvent(): Promise<number> {
    return (await this.#client.get("/v1/events/last")).seq;
  }

  /** The approvals that wait for an answer. */
  async approvals(): Promise<Approval[]> {
    const { approvals } = await this.#client.get("/v1/approvals");
    return approvals.map((record) => approval(this.#client, record));
  }

  /** Allows what an approval asks for, this once. */
  approve(id: string): Promise<void> {
    return approval(this.#client, { id }).approve();
  }

  /** Refuses what an approval asks for. */
  deny(id: string): Promise<void> {
    return approval(this.#client, { id }).deny();
  }

  /** The questions that wait for a person, oldest first. */
  async questions(): Promise<Question[]> {
    const { questions } = await this.#client.get("/v1/questions");
    return questions.map((record) => question(this.#client, record));
  }

  /** Answers a question, which wakes the thread that asked it. */
  answer(id: string, text: string): Promise<void> {
    return question(this.#client, { id }).answer(text);
  }

  /** Wakes the thread that asked with word that it gets no answer. */
  decline(id: string, reason?: string): Promise<void> {
    return question(this.#client, { id }).decline(reason);
  }

  /** Every reminder and recurring prompt, in the order of their threads. */
  async *timers(after?: string): AsyncGenerator<Timer, void> {
    for await (const record of this.#client.pages("/v1/timers", [], "after", { after })) {
      yield timer(this.#client, record);
    }
  }

  /** Cancels a reminder or a recurring prompt. */
  cancelTimer(id: string): Promise<void> {
    return timer(this.#client, { id }).cancel();
  }

  /** Every agent with its role and its backoff. */
  async agents(): Promise<types.AgentInfo[]> {
    return (await this.#client.get("/v1/agents")).agents;
  }

  /** Lifts an agent's backoff after a rate limit. */
  async resumeAgent(name: string): Promise<void> {
    await this.#client.post("/v1/agents/{name}/resume", [name]);
  }

  /** Stores a change of an agent's role, which goes before `roles` and the config. */
  async setRole(agent: string, role: types.Role): Promise<void> {
    await this.#client.post("/v1/agents/{name}/role", [agent], role);
  }

  /** Every tenant that has had a tree, a quota or a hold. */
  async tenants(): Promise<types.TenantInfo[]> {
    return (await this.#client.get("/v1/tenants")).tenants;
  }

  /** The workers that are connected or awaited. A program that has functions is one. */
  async workers(): Promise<types.WorkerInfo[]> {
    return (await this.#client.get("/v1/workers")).workers;
  }

  /** Verifies the store, and returns what is wrong. */
  async check(): Promise<string[]> {
    return (await this.#client.get("/v1/check", [], { slow: true })).problems;
  }
}
