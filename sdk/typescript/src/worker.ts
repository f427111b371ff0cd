/** This process as a worker: it dials until a coordinator answers, and keeps a link up. */

import { classified, type Client } from "./client.js";
import { Connection } from "./connection.js";
import { TeamwakeError } from "./errors.js";
import { Link, NO_ANSWER } from "./link.js";
import { frame, PROTOCOL_VERSION, refusal, type Response, type Welcome } from "./protocol.js";
import { Passing, Tries } from "./servers.js";
import { type Functions, Shift } from "./shift.js";
import { Deadline, endsWithin } from "./time.js";

const GREET_WITHIN_MS = 10_000;
/** The time that a coordinator needs after a grace, to cancel turns and store their ends. */
const DRAIN_MARGIN_MS = 10_000;

export interface WorkerSettings {
  token: string;
  name: string;
  sessions: number;
  functions: Functions;
}

interface Joined {
  connection: Connection;
  welcome: Welcome;
  askedAt: number;
}

export class Worker {
  isLeaving = false;
  #link: Link | undefined;
  #working: Promise<void> = Promise.resolve();

  constructor(
    private readonly client: Client,
    private readonly settings: WorkerSettings,
  ) {}

  /** Returns once a coordinator has let it in. */
  async start(): Promise<void> {
    const joined = await this.#join(this.client.patienceMs);
    const { unused_agents, unused_checks } = joined.welcome;
    const name = unused_agents[0] ?? unused_checks[0];
    if (name !== undefined) {
      const cause = "its settings are wrong";
      joined.connection.send(frame({ method: "link/end", params: { cause } }));
      joined.connection.close();
      throw new TeamwakeError(
        "unknown_agent",
        `the server would never call the function for "${name}"; its config needs ` +
          `\`${unused_agents.length > 0 ? "remote" : "remote_check"} = true\` under [agents.${name}]`,
      );
    }
    this.#working = this.#work(joined).catch((error: unknown) => {
      // Otherwise it is the runtime's end, of which the host's own calls tell it.
      if (!this.client.servers.ended.aborted) throw error;
    });
  }

  /** Takes no more turns, and gives those that run `patienceMs` to end. */
  async drain(patienceMs: number): Promise<void> {
    if (this.#link !== undefined && this.#link.endCause === undefined) {
      this.#link.notify("worker/drain", { grace_ms: Math.floor(Math.min(patienceMs, 1e12)) });
      await endsWithin(patienceMs + DRAIN_MARGIN_MS, this.#working);
    }
  }

  /** Cancels whatever still runs. The client must have been closed. */
  async stop(): Promise<void> {
    this.#link?.end("the runtime has ended");
    await this.#working;
  }

  async #work(joined: Joined): Promise<void> {
    const { log } = this.client.servers;
    for (;;) {
      const link = (this.#link = new Link(joined.welcome.lease_ms, joined.askedAt));
      const shift = new Shift(link, this.settings.functions, log);
      try {
        await this.#stayConnected(link, shift, joined);
      } finally {
        link.end("the runtime has ended");
        await shift.end();
      }
      if (this.isLeaving) return;
      log(`teamwake has cancelled all running turns, because ${link.endCause}`);
      joined = await this.#join(Infinity);
    }
  }

  /** Returns when the link has ended. */
  async #stayConnected(link: Link, shift: Shift, joined: Joined): Promise<void> {
    while (joined.welcome.link !== null) {
      const { connection, welcome, askedAt } = joined;
      await link.carry(connection, welcome.received, askedAt, (call) => shift.handle(call));
      if (link.endCause !== undefined) return;
      const lapse = new Deadline(link.msLeft);
      try {
        const resume = { link: welcome.link, received: link.received };
        joined = await this.#join(Infinity, resume, lapse.signal);
      } catch (error) {
        if (!lapse.signal.aborted) throw error;
        return link.end(NO_ANSWER);
      } finally {
        lapse.release();
      }
    }
    joined.connection.close();
    link.end("its server has restarted, or has given it up");
  }

  async #join(patienceMs: number, resume?: object, signal?: AbortSignal): Promise<Joined> {
    const tries = new Tries(this.client.servers, patienceMs, signal);
    for (;;) {
      try {
        return await this.#greet(tries.url(), resume, signal);
      } catch (failure) {
        // One that has worked outlasts a refusal, since a server may be getting a new token.
        const outlasts = this.#link !== undefined && failure instanceof TeamwakeError;
        await tries.waitAfter(outlasts ? new Passing(failure) : failure);
      }
    }
  }

  async #greet(url: string, resume?: object, signal?: AbortSignal): Promise<Joined> {
    const { token, name, sessions, functions } = this.settings;
    const [agents, checks] = [[...functions.agents.keys()], [...functions.checks.keys()]];
    const hello = { version: PROTOCOL_VERSION, name, agents, checks, sessions, thin: true, resume };
    const connection = new Connection(url, token);
    // A coordinator that is frozen takes a connection and says nothing, while another may lead.
    const patienceMs = Math.min(GREET_WITHIN_MS, (this.#link?.leaseMs ?? Infinity) / 3);
    const deadline = new Deadline(patienceMs, this.client.servers.ended, signal);
    deadline.signal.addEventListener("abort", () => connection.close());
    try {
      await connection.opened();
      const askedAt = performance.now();
      connection.send(frame({ id: 0, method: "link/hello", params: hello }));
      const answer = (await connection.receive()) as Response | undefined;
      if (answer === undefined) throw new Error("the connection broke");
      const error = refusal(answer);
      if (error) throw error.code.startsWith("invalid") ? error : new Passing(error);
      return { connection, welcome: answer.result as Welcome, askedAt };
    } catch (error) {
      connection.close();
      throw classified(url, error);
    } finally {
      deadline.release();
    }
  }
}
