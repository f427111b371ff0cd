/** Calls of the HTTP API, which are repeated until the server that leads has answered. */

import { randomUUID } from "node:crypto";

import { EventSourceParserStream } from "eventsource-parser/stream";
import pLimit from "p-limit";

import { encode, fill, invalid } from "./arguments.js";
import { TeamwakeError } from "./errors.js";
import type { ApiError, Event, Last, RequestState } from "./openapi.js";
import type { Answer, Body, KeyedRoute, PageItem, Query, Route } from "./routes.js";
import { Passing, type Servers, Tries, unreachable } from "./servers.js";
import { Deadline } from "./time.js";

/** A leader may be frozen. Or it may only be slow, so each further try gets longer. */
const ANSWER_WITHIN_MS = 10_000;
/** For calls that run git, or wait for agents to end. */
const SLOW_ANSWER_WITHIN_MS = 300_000;
/** An idle stream has a comment every 15 seconds. */
const EVENT_WITHIN_MS = 20_000;
/** It is short, since a wait that finds all `MOST_WAITS` taken comes only after one of those. */
const LONG_POLL_S = 5;

const MOST_CALLS = 64;
const MOST_WAITS = 256;

export const PASSING_STATUSES = [502, 503, 504];
/** The same, for an error within a stream, which has no status. */
const PASSING_CODES = ["closed", "lease_lost", "storage", "store_unreachable"];
/** These prove that the call had no effect. */
const UNHANDLED_CODES = ["standby", "too_many_connections", "no_worker"];

type Values = readonly string[];

interface Call {
  query?: object;
  body?: unknown;
  slow?: boolean;
  once?: boolean;
  forever?: boolean;
  signal?: AbortSignal;
}

export class Client {
  // Apart, so that many who wait for outcomes hold up no other call.
  readonly #calls = pLimit(MOST_CALLS);
  readonly #waits = pLimit(MOST_WAITS);

  constructor(
    readonly servers: Servers,
    readonly token: string,
    readonly patienceMs: number,
  ) {}

  close(): void {
    this.servers.end(new TeamwakeError("closed", "the runtime is closed"));
  }

  get<Path extends Route<"get">>(
    route: Path,
    values: Values = [],
    options: { query?: Query<Path>; slow?: boolean } = {},
  ): Promise<Answer<Path, "get">> {
    return this.#calls(() => this.#call(fill(route, values), options as Call));
  }

  /** For a call that does no harm if it is repeated. */
  post<Path extends Route<"post">>(
    route: Path,
    values: Values,
    body?: Body<Path>,
    options: { slow?: boolean; once?: boolean } = {},
  ): Promise<Answer<Path, "post">> {
    return this.#calls(() => this.#call(fill(route, values), { ...options, body: body ?? {} }));
  }

  /** For a call that takes an idempotency key. */
  postKeyed<Path extends KeyedRoute>(
    route: Path,
    values: Values,
    body?: Body<Path>,
    options: { slow?: boolean } = {},
  ): Promise<Answer<Path, "post">> {
    const given = body as { key?: string } | undefined;
    const keyed = { ...given, key: given?.key ?? randomUUID() } as Body<Path>;
    return this.post(route, values, keyed, options);
  }

  /** For a call that takes no key, and whose repeat would give another answer. */
  postOnce<Path extends Route<"post">>(
    route: Path,
    values: Values,
    body?: Body<Path>,
  ): Promise<Answer<Path, "post">> {
    return this.post(route, values, body, { slow: true, once: true });
  }

  /** One long poll, which outlasts any outage. */
  waitForOutcome(request: string, signal?: AbortSignal): Promise<RequestState> {
    return this.#waits(() => {
      const query = { wait_s: this.#waits.pendingCount > 0 ? 1 : LONG_POLL_S };
      return this.#call(fill("/v1/requests/{id}", [request]), { query, forever: true, signal });
    });
  }

  document(): Promise<{ info?: { title?: unknown; version?: unknown } } | null> {
    return this.#call("/openapi.json", {});
  }

  async *pages<Path extends Route<"get">>(
    route: Path,
    values: Values,
    cursor: "after" | "before",
    first: Query<Path>,
  ): AsyncGenerator<PageItem<Path>, void> {
    for (let query = first; ;) {
      const answer: unknown = await this.get(route, values, { query });
      const page = answer as { items: PageItem<Path>[]; next: unknown };
      yield* page.items;
      if (page.next === null) return;
      query = { ...(query as object), [cursor]: page.next } as Query<Path>;
    }
  }

  async *events(after: number, signal?: AbortSignal): AsyncGenerator<Event, void> {
    const tries = new Tries(this.servers, Infinity, signal);
    try {
      if (
        after > 0 &&
        after > (await this.#call<Last>("/v1/events/last", { forever: true, signal })).seq
      ) {
        throw invalid(`there is no event ${after} yet; that number must be from another store`);
      }
      for (;;) {
        try {
          for await (const event of this.#stream(tries, after, signal)) {
            after = event.seq;
            yield event;
          }
        } catch (failure) {
          await tries.waitAfter(failure);
        }
      }
    } catch (error) {
      if (!(error instanceof TeamwakeError && error.code === "closed")) throw error;
    }
  }

  async *#stream(tries: Tries, after: number, signal?: AbortSignal): AsyncGenerator<Event, void> {
    const url = tries.url();
    const silence = new Deadline(EVENT_WITHIN_MS, this.servers.ended, signal);
    try {
      const { body } = await this.#fetch(url, "/v1/events", { after }, undefined, silence);
      tries.reset();
      const parser = new EventSourceParserStream({ onComment: () => silence.renew() });
      for await (const { data } of body!.pipeThrough(new TextDecoderStream()).pipeThrough(parser)) {
        silence.signal.throwIfAborted();
        silence.renew();
        yield unlessError(JSON.parse(data) as Event | ApiError);
      }
      throw new Error("the stream of events has ended");
    } catch (error) {
      throw classified(url, error);
    } finally {
      silence.release();
    }
  }

  async #call<Json>(path: string, call: Call): Promise<Json> {
    const body = call.body === undefined ? undefined : encode(call.body);
    const tries = new Tries(this.servers, call.forever ? Infinity : this.patienceMs, call.signal);
    for (;;) {
      try {
        return (await this.#try(tries, path, body, call)) as Json;
      } catch (failure) {
        if (call.once && failure instanceof Passing && !failure.hadNoEffect) {
          const message = `${failure.message}; the call may have taken effect`;
          throw new TeamwakeError(failure.error.code, message);
        }
        await tries.waitAfter(failure);
      }
    }
  }

  async #try(tries: Tries, path: string, body: string | undefined, call: Call): Promise<unknown> {
    const url = tries.url();
    const ms = Math.min(
      call.slow ? Infinity : ANSWER_WITHIN_MS + tries.failingMs,
      SLOW_ANSWER_WITHIN_MS,
    );
    const deadline = new Deadline(ms, this.servers.ended, call.signal);
    try {
      const response = await this.#fetch(url, path, call.query ?? {}, body, deadline);
      return await response.json();
    } catch (error) {
      throw error instanceof SyntaxError ? foreign(url, 200) : classified(url, error);
    } finally {
      deadline.release();
    }
  }

  async #fetch(
    url: string,
    path: string,
    query: object,
    body: string | undefined,
    deadline: Deadline,
  ): Promise<Response> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const response = await fetch(`${url}${path}?${new URLSearchParams(given).toString()}`, {
      method: body === undefined ? "GET" : "POST",
      headers: { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json" },
      body,
      redirect: "manual",
      signal: deadline.signal,
    });
    if (response.status !== 200) throw refusal(url, response.status, await response.text());
    return response;
  }
}

export function foreign(url: string, status: number): TeamwakeError {
  return new TeamwakeError("not_teamwake", `${url} does not answer as teamwake (status ${status})`);
}

function refusal(url: string, status: number, text: string): Error {
  const passes = PASSING_STATUSES.includes(status);
  const error = readError(text);
  if (error === undefined) {
    return passes ? unreachable(url, `status ${status}`) : foreign(url, status);
  }
  return passes ? new Passing(error, UNHANDLED_CODES.includes(error.code)) : error;
}

function readError(text: string): TeamwakeError | undefined {
  try {
    const { code, message } = (JSON.parse(text) as ApiError).error;
    return typeof code === "string" ? new TeamwakeError(code, message) : undefined;
  } catch {
    return undefined;
  }
}

function unlessError(event: Event | ApiError): Event {
  if ("seq" in event) return event;
  const error = new TeamwakeError(event.error.code, event.error.message);
  throw PASSING_CODES.includes(error.code) ? new Passing(error) : error;
}

/** Whatever is not the server's own word is the network's fault. */
export function classified(url: string, error: unknown): Error {
  return error instanceof Passing || error instanceof TeamwakeError
    ? error
    : unreachable(url, error);
}
