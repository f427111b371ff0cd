/**
 * The conversation with one coordinator, which outlives its connections.
 *
 * Each end counts the messages that it has received, and keeps those that it has sent until the other
 * has counted them. So a message is handled once and in order, or else the link ends.
 */

import type { Connection } from "./connection.js";
import { TeamwakeError } from "./errors.js";
import { type Call, frame, type Message, refusal, type Response } from "./protocol.js";

/** A ping's answer frees what was sent, so a long lease must not make pings rare. */
const LONGEST_PING_PAUSE_MS = 1000;

export const NO_ANSWER =
  "it has had no answer for two thirds of the lease, which also happens if the event loop is " +
  "blocked for that long";

interface Waiting {
  settle(response: Response): void;
  giveUp(reason: Error): void;
}

export class Link {
  received = 0;
  endCause: string | undefined;
  #answeredAt: number;
  #counted = 0;
  #lastId = 0;
  #connection: Connection | undefined;
  readonly #outbox: string[] = [];
  readonly #waiting = new Map<number, Waiting>();

  constructor(
    readonly leaseMs: number,
    private readonly began: number,
  ) {
    this.#answeredAt = began;
  }

  /** How long it is until the agents must end, unless the coordinator answers. */
  get msLeft(): number {
    return this.#answeredAt + (this.leaseMs * 2) / 3 - performance.now();
  }

  notify(method: string, params: object): void {
    this.#send(frame({ method, params }));
  }

  answer(id: number | undefined, result: unknown): void {
    if (id !== undefined) this.#send(frame({ id, result }));
  }

  refuse(id: number | undefined, message: string): void {
    if (id !== undefined) this.#send(frame({ id, error: { code: -32000, message } }));
  }

  /** If one of the signals is aborted first, the request is cancelled. */
  request<Result>(
    method: string,
    params: object,
    ...signals: (AbortSignal | undefined)[]
  ): Promise<Result> {
    const result = new Promise<Result>((resolve, reject) => {
      for (const signal of signals) signal?.throwIfAborted();
      if (this.endCause !== undefined) throw this.#over();
      const [id, settled] = [++this.#lastId, new AbortController()];
      this.#send(frame({ id, method, params }));
      const forget = (): void => {
        this.#waiting.delete(id);
        settled.abort();
      };
      const waiting: Waiting = {
        settle: (response) => {
          forget();
          const error = refusal(response);
          if (error) reject(error);
          else resolve(response.result as Result);
        },
        giveUp: (reason) => {
          forget();
          this.notify("request/cancel", { id });
          // A call that an agent has left behind must not end the process as an unhandled rejection.
          result.catch(() => {});
          reject(reason);
        },
      };
      this.#waiting.set(id, waiting);
      for (const signal of signals) {
        const options = { signal: settled.signal };
        signal?.addEventListener("abort", () => waiting.giveUp(signal.reason as Error), options);
      }
    });
    return result;
  }

  /** The first cause stands. */
  end(cause: string): void {
    this.endCause ??= cause;
    this.#connection?.close();
    for (const waiting of this.#waiting.values()) waiting.giveUp(this.#over());
  }

  /** Returns when the connection has broken or is silent, or the link has ended. */
  async carry(
    connection: Connection,
    counted: number,
    askedAt: number,
    handle: (call: Call) => void,
  ): Promise<void> {
    this.#noteAnswer(askedAt, counted);
    this.#connection = connection;
    for (const text of this.#outbox) connection.send(text);
    const pause = Math.min(this.leaseMs / 10, LONGEST_PING_PAUSE_MS);
    const pinging = setInterval(() => this.#ping(connection), pause);
    try {
      while (this.endCause === undefined) {
        const message = await connection.receive();
        if (message === undefined || this.endCause !== undefined) return;
        // After a freeze, a message can be ready before the timer that has run out is.
        if (this.msLeft <= 0) return this.end(NO_ANSWER);
        this.#receive(message, handle);
      }
    } finally {
      clearInterval(pinging);
      connection.close();
      this.#connection = undefined;
    }
  }

  #ping(connection: Connection): void {
    const now = performance.now();
    if (now - this.#answeredAt >= this.leaseMs / 3) return connection.close();
    const params = { at_ms: Math.floor(now - this.began), received: this.received };
    connection.send(frame({ method: "link/ping", params }));
  }

  #receive(message: Message, handle: (call: Call) => void): void {
    if (message.method === "link/pong") {
      this.#noteAnswer(this.began + message.params.at_ms, message.params.received);
    } else if (message.method === "link/end") {
      this.end(message.params.cause);
    } else if (message.method === undefined) {
      this.received += 1;
      this.#waiting.get(message.id)?.settle(message);
    } else if (!message.method.startsWith("link/")) {
      this.received += 1;
      handle(message);
    }
  }

  #noteAnswer(askedAt: number, counted: number): void {
    this.#answeredAt = Math.max(this.#answeredAt, askedAt);
    if (counted > this.#counted) {
      this.#outbox.splice(0, counted - this.#counted);
      this.#counted = counted;
    }
  }

  #send(text: string): void {
    if (this.endCause !== undefined) return;
    this.#outbox.push(text);
    this.#connection?.send(text);
  }

  #over(): TeamwakeError {
    return new TeamwakeError("turn_over", `the turn is over, because ${this.endCause}`);
  }
}
