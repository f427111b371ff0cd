import type { Client } from "./client.js";
import type { Quota, TenantInfo } from "./openapi.js";

/** Whom some trees belong to. Slots are shared evenly among tenants, and each has a quota. */
export class Tenant {
  readonly name: string;
  readonly #client: Client;

  /** @internal */
  constructor(client: Client, name: string) {
    this.#client = client;
    this.name = name;
  }

  /** Its quota and present state. */
  info(): Promise<TenantInfo> {
    return this.#client.get("/v1/tenants/{name}", [this.name]);
  }

  /** Replaces its quota. */
  async setQuota(quota: Quota): Promise<void> {
    await this.#client.post("/v1/tenants/{name}/quota", [this.name], quota);
  }

  /** Goes back to the quota in the config. */
  async resetQuota(): Promise<void> {
    await this.#client.post("/v1/tenants/{name}/quota/reset", [this.name]);
  }

  /** Starts none of its turns until `resume`. */
  async hold(): Promise<void> {
    await this.#client.post("/v1/tenants/{name}/hold", [this.name]);
  }

  /** Lifts the hold. */
  async resume(): Promise<void> {
    await this.#client.post("/v1/tenants/{name}/resume", [this.name]);
  }
}
