/** Which server to try next, and for how long to go on trying. */

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import { TeamwakeError } from "./errors.js";

const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 500;
const WARN_EVERY_MS = 30_000;

export type Log = (message: string) => void;

/** A failure that another try, or another server, may not have. */
export class Passing extends Error {
  constructor(
    readonly error: TeamwakeError,
    readonly hadNoEffect = false,
  ) {
    super(error.message);
  }
}

export function unreachable(url: string, cause: unknown): Passing {
  // `fetch` says only that it has failed, and keeps the reason in `cause`.
  const reason = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
  const { code, message } = reason as Partial<NodeJS.ErrnoException>;
  const text = `${url} cannot be reached: ${message || code || String(reason)}`;
  const neverConnected = ["ECONNREFUSED", "ENOTFOUND", "UND_ERR_CONNECT_TIMEOUT"];
  return new Passing(new TeamwakeError("unreachable", text), neverConnected.includes(code ?? ""));
}

/** A leader and its standbys. The first is the one that answered last. */
export class Servers {
  urls: string[];
  readonly #ended = new AbortController();

  constructor(
    urls: readonly string[],
    readonly log: Log,
  ) {
    this.urls = urls.map((url) => url.replace(/\/+$/, ""));
    setMaxListeners(0, this.ended);
  }

  /** Once it is aborted, all that is tried fails with its reason. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** The first cause stands. */
  end(cause: TeamwakeError): void {
    this.#ended.abort(cause);
  }

  passOver(url: string): void {
    if (this.urls[0] === url) this.urls = [...this.urls.slice(1), url];
  }
}

/** The tries of one call. Its patience counts from the first failure. */
export class Tries {
  #url = "";
  #failingSince: number | undefined;
  #warnings = 0;
  #pauseMs = FIRST_PAUSE_MS;

  constructor(
    private readonly servers: Servers,
    private readonly patienceMs = Infinity,
    private readonly signal?: AbortSignal,
  ) {}

  reset(): void {
    this.#failingSince = undefined;
    this.#warnings = 0;
    this.#pauseMs = FIRST_PAUSE_MS;
  }

  get failingMs(): number {
    return this.#failingSince === undefined ? 0 : performance.now() - this.#failingSince;
  }

  url(): string {
    this.#checkWanted();
    const [url] = this.servers.urls;
    if (url === undefined) {
      const cause = new TeamwakeError("unreachable", "the server is being started again");
      throw new Passing(cause, true);
    }
    return (this.#url = url);
  }

  /** Throws the failure, or its cause, if there is to be no further try. */
  async waitAfter(failure: unknown): Promise<void> {
    this.#checkWanted();
    if (!(failure instanceof Passing)) throw failure;
    this.servers.passOver(this.#url);
    this.#failingSince ??= performance.now();
    const { failingMs } = this;
    if (failingMs >= this.patienceMs) throw failure.error;
    if (Math.floor(failingMs / WARN_EVERY_MS) > this.#warnings) {
      this.#warnings += 1;
      this.servers.log(`teamwake keeps trying: ${failure.message}`);
    }
    // Random, so that the clients of a server do not all come back at once.
    await sleep(this.#pauseMs * (0.5 + Math.random() / 2));
    this.#pauseMs = Math.min(2 * this.#pauseMs, LONGEST_PAUSE_MS);
  }

  #checkWanted(): void {
    this.signal?.throwIfAborted();
    this.servers.ended.throwIfAborted();
  }
}
