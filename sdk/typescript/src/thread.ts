import { fields } from "./arguments.js";
import type { Client } from "./client.js";
import type * as types from "./openapi.js";
import { Request } from "./request.js";
import type { Options } from "./routes.js";
import { Team } from "./team.js";
import { type Timer, timer } from "./waiting.js";

/** A new child or member, and the request that it starts with. */
export interface Spawned {
  thread: Thread;
  request: Request;
}

export function spawned(client: Client, { thread, request }: types.Spawned): Spawned {
  return { thread: new Thread(client, thread), request: new Request(client, request) };
}

/** One agent's conversation: an inbox and at most one running turn. A member is a thread too. */
export class Thread {
  /** By this, `Runtime.thread` finds it after a restart. */
  readonly id: string;
  readonly #client: Client;

  /** @internal */
  constructor(client: Client, id: string) {
    this.#client = client;
    this.id = id;
  }

  /** Its identity and present state. */
  info(): Promise<types.ThreadInfo> {
    return this.#client.get("/v1/threads/{id}", [this.id]);
  }

  /** What it is doing. */
  async status(): Promise<types.Status> {
    return (await this.info()).status;
  }

  /** What it has been doing lately. */
  activity(): Promise<types.Activity> {
    return this.#client.get("/v1/threads/{id}/activity", [this.id]);
  }

  /** What would be left undone if its work ended now. */
  async left(): Promise<types.Left[]> {
    return (await this.#client.get("/v1/threads/{id}/left", [this.id])).left;
  }

  /** What it and its descendants have used. */
  spent(): Promise<types.Spent> {
    return this.#client.get("/v1/threads/{id}/spent", [this.id]);
  }

  /** What its agent has stored in its journal, oldest first. */
  async journal<Entry = unknown>(): Promise<Entry[]> {
    return (await this.#client.get("/v1/threads/{id}/journal", [this.id])).entries as Entry[];
  }

  /** Every item that its inbox has admitted, oldest first. Reading them covers nothing. */
  items(after?: string): AsyncGenerator<types.ItemInfo, void> {
    return this.#client.pages("/v1/threads/{id}/items", [this.id], "after", { after });
  }

  /** The same, newest first. */
  latestItems(before?: string): AsyncGenerator<types.ItemInfo, void> {
    return this.#client.pages("/v1/threads/{id}/items/latest", [this.id], "before", { before });
  }

  /** Its turns, the running one included, newest first. */
  turns(before?: string): AsyncGenerator<types.TurnInfo, void> {
    return this.#client.pages("/v1/threads/{id}/turns", [this.id], "before", { before });
  }

  /** What it was asked and how that ended, newest first. */
  requests(before?: string): AsyncGenerator<types.RequestInfo, void> {
    return this.#client.pages("/v1/threads/{id}/requests", [this.id], "before", { before });
  }

  /** What it has received, said and done, oldest first. */
  transcript(after?: number): AsyncGenerator<types.Entry, void> {
    return this.#client.pages("/v1/threads/{id}/transcript", [this.id], "after", { after });
  }

  /** Asks for work. With `steer`, the text is offered to the running turn. */
  async prompt(text: string, options: Options<types.Prompt, "text"> = {}): Promise<Request> {
    const body = { ...fields(options), text };
    const asked = await this.#client.postKeyed("/v1/threads/{id}/prompt", [this.id], body);
    return new Request(this.#client, asked.request);
  }

  /** Starts a child. The request is the host's, so its outcome does not wake this thread. */
  async spawn(prompt: string, options: Options<types.NewChild, "prompt"> = {}): Promise<Spawned> {
    const body = { ...fields(options), prompt };
    const child = await this.#client.postKeyed("/v1/threads/{id}/children", [this.id], body);
    return spawned(this.#client, child);
  }

  /** Starts a team that this thread leads. It can lead one at a time. */
  async createTeam(name: string, options: Options<types.NewTeam, "name"> = {}): Promise<Team> {
    const body = { ...fields(options), name };
    const team = await this.#client.postKeyed("/v1/threads/{id}/teams", [this.id], body);
    return new Team(this.#client, team.id, this);
  }

  /** Wakes it with this text after a while. Until then its requests stay open. */
  remind(text: string, afterMs: number, options: Options<types.Keyed> = {}): Promise<Timer> {
    return this.#setTimer({ ...fields(options), text, after_s: afterMs / 1000 });
  }

  /** Prompts it again and again, until that is cancelled or it stops. */
  schedule(
    text: string,
    schedule: types.Schedule,
    options: Options<types.Keyed> = {},
  ): Promise<Timer> {
    return this.#setTimer({ ...fields(options), text, schedule });
  }

  async #setTimer(body: types.NewTimer): Promise<Timer> {
    const record = await this.#client.postKeyed("/v1/threads/{id}/timers", [this.id], body);
    return timer(this.#client, record);
  }

  /** Its reminders and recurring prompts, the next one first. */
  async timers(): Promise<Timer[]> {
    const { timers } = await this.#client.get("/v1/threads/{id}/timers", [this.id]);
    return timers.map((record) => timer(this.#client, record));
  }

  /** Interrupts the running turn, and starts no other until `resume` or a prompt. */
  async pause(options: Options<types.Reach, "key"> = {}): Promise<void> {
    await this.#client.postKeyed("/v1/threads/{id}/pause", [this.id], fields(options));
  }

  /** A pause that ends no request. The running turn runs again after `resume`. */
  async suspend(options: Options<types.Reach, "key"> = {}): Promise<void> {
    await this.#client.postKeyed("/v1/threads/{id}/suspend", [this.id], fields(options));
  }

  /** Lifts a pause or a suspension, and lets a parked thread try again. */
  async resume(options: Options<types.Reach, "key"> = {}): Promise<void> {
    await this.#client.postKeyed("/v1/threads/{id}/resume", [this.id], fields(options));
  }

  /** Cancels the running turn, and ends the requests that it was working on. */
  async interrupt(options: Options<types.Reach, "key"> = {}): Promise<void> {
    await this.#client.postKeyed("/v1/threads/{id}/interrupt", [this.id], fields(options));
  }

  /** Stops it and its descendants for good. A running turn may finish first. */
  async stop(): Promise<types.Status> {
    return (await this.#client.post("/v1/threads/{id}/stop", [this.id])).status;
  }

  /** Like `stop`, but cancels a running turn now, and returns once it has stopped. */
  async forceStop(): Promise<void> {
    await this.#client.post("/v1/threads/{id}/stop", [this.id], { force: true }, { slow: true });
  }

  /** Records that a turn has used an outcome by means of your own, so that it needs no wake. */
  cover(item: string, turn: string): Promise<types.ItemState> {
    return this.#client.post("/v1/threads/{id}/cover", [this.id], { item, turn });
  }

  /** Sets the model from the next turn on. Null means the agent's default. */
  async setModel(model: string | null): Promise<void> {
    await this.#client.post("/v1/threads/{id}/model", [this.id], { value: model });
  }

  /** Sets the mode from the next turn on. Null means the agent's default. */
  async setMode(mode: string | null): Promise<void> {
    await this.#client.post("/v1/threads/{id}/mode", [this.id], { value: mode });
  }

  /** Replaces the budget of the tree whose root this is. */
  async setBudget(budget: types.Budget): Promise<void> {
    await this.#client.post("/v1/threads/{id}/budget", [this.id], budget);
  }

  /** Replaces the budget, and resumes the threads that ran out of it. */
  raiseBudget(budget: types.Budget): Promise<types.Raised> {
    return this.#client.post("/v1/threads/{id}/budget/raise", [this.id], budget);
  }

  /** A member's changes that have not reached its lead's directory. */
  diff(): Promise<types.Diff> {
    return this.#client.get("/v1/threads/{id}/diff", [this.id], { slow: true });
  }

  /** Brings a member's changes into its lead's directory. */
  merge(): Promise<types.Merged> {
    return this.#client.postOnce("/v1/threads/{id}/merge", [this.id]);
  }

  /** Deletes the tree whose root this is. Every thread in it must have stopped. */
  purge(options: Options<types.DryRun> = {}): Promise<types.Purged> {
    return this.#client.postOnce("/v1/threads/{id}/purge", [this.id], fields(options));
  }
}
