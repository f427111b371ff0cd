import { fields, only } from "./arguments.js";
import type { Client } from "./client.js";
import type { Outcome, Retry } from "./openapi.js";
import type { Options } from "./routes.js";

/** A request for work, which ends in exactly one outcome. */
export class Request {
  /** By this, `Runtime.request` finds it after a restart. */
  readonly id: string;
  readonly #client: Client;

  /** @internal */
  constructor(client: Client, id: string) {
    this.#client = client;
    this.id = id;
  }

  /** Waits for its outcome, through any outage. A failure is one too: see its `status`. */
  async outcome(options: { signal?: AbortSignal } = {}): Promise<Outcome> {
    const { signal } = only(options, "signal");
    for (;;) {
      const { outcome } = await this.#client.waitForOutcome(this.id, signal);
      if (outcome !== null) return outcome;
    }
  }

  /** Its outcome, if it has ended. */
  async tryOutcome(): Promise<Outcome | null> {
    return (await this.#client.get("/v1/requests/{id}", [this.id])).outcome;
  }

  /** Asks again for one that failed or was interrupted, as a new request. */
  async retry(options: Options<Retry> = {}): Promise<Request> {
    const retried = await this.#client.postKeyed(
      "/v1/requests/{id}/retry",
      [this.id],
      fields(options),
    );
    return new Request(this.#client, retried.request);
  }
}
