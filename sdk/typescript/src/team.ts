import { fields } from "./arguments.js";
import type { Client } from "./client.js";
import { TeamwakeError } from "./errors.js";
import type * as types from "./openapi.js";
import { Request } from "./request.js";
import type { Options } from "./routes.js";
import { type Spawned, spawned, Thread } from "./thread.js";

/** Proof that a message is in its recipient's inbox, and on disk. */
export interface Receipt {
  item: string;
  /** Its handle as a request, unless it was quiet. */
  request: Request | null;
  delivery: types.Route;
}

/**
 * A roster, a task board and a message history, led by one thread. A request that the host makes is
 * its own, so the outcome does not wake the lead.
 */
export class Team {
  /** By this, `Runtime.team` finds it after a restart. */
  readonly id: string;
  readonly lead: Thread;
  readonly #client: Client;

  /** @internal */
  constructor(client: Client, id: string, lead: Thread) {
    this.#client = client;
    this.id = id;
    this.lead = lead;
  }

  /** Its identity and present state. */
  info(): Promise<types.TeamInfo> {
    return this.#client.get("/v1/teams/{id}", [this.id]);
  }

  /** What its members, past and present, and their descendants have used. */
  spent(): Promise<types.Spent> {
    return this.#client.get("/v1/teams/{id}/spent", [this.id]);
  }

  /** The latest holder of each name, in the order of the names. */
  async members(): Promise<types.Member[]> {
    return (await this.#client.get("/v1/teams/{id}/members", [this.id])).members;
  }

  /** The latest member of this name. */
  async member(name: string): Promise<Thread> {
    const members = await this.members();
    const found = members.find((member) => member.name === name);
    if (found === undefined) {
      const known = members.map((member) => member.name).join(", ") || "none";
      throw new TeamwakeError(
        "unknown_member",
        `there is no member "${name}"; there are: ${known}`,
      );
    }
    return new Thread(this.#client, found.thread);
  }

  /** The lead's mail from this team, read or not. */
  history(after?: string): AsyncGenerator<types.ItemInfo, void> {
    return this.#client.pages("/v1/teams/{id}/messages", [this.id], "after", { after });
  }

  /** Adds a member, and gives it its first request. */
  async spawn(
    name: string,
    prompt: string,
    options: Options<types.NewMember, "name" | "prompt"> = {},
  ): Promise<Spawned> {
    const [route, body] = ["/v1/teams/{id}/members", { ...fields(options), name, prompt }] as const;
    const member = await this.#client.postKeyed(route, [this.id], body, { slow: true });
    return spawned(this.#client, member);
  }

  /** Sends to a member by name, or to `lead`. */
  async message(
    to: string,
    text: string,
    options: Options<types.Message, "to" | "text"> = {},
  ): Promise<Receipt> {
    const body = { ...fields(options), to, text };
    const sent = await this.#client.postKeyed("/v1/teams/{id}/messages", [this.id], body);
    const request = sent.request === null ? null : new Request(this.#client, sent.request);
    return { item: sent.item, request, delivery: sent.delivery };
  }

  /** Sends to the lead and every member. Returns their names. */
  async broadcast(text: string, options: Options<types.Broadcast, "text"> = {}): Promise<string[]> {
    const body = { ...fields(options), text };
    return (await this.#client.postKeyed("/v1/teams/{id}/broadcast", [this.id], body)).recipients;
  }

  /** The board, oldest task first. */
  async tasks(): Promise<types.Task[]> {
    return (await this.#client.get("/v1/teams/{id}/tasks", [this.id])).tasks;
  }

  /** Puts tasks on the board: all of them, or none. */
  async addTasks(
    tasks: types.NewTask[],
    options: Options<types.Keyed> = {},
  ): Promise<types.Task[]> {
    const body = { ...fields(options), tasks };
    return (await this.#client.postKeyed("/v1/teams/{id}/tasks", [this.id], body)).tasks;
  }

  /** Claims a task, or else the next ready one, for a member or for `lead`. */
  async claim(member: string, task?: string): Promise<types.Task | null> {
    const body = { member, task_id: task };
    return (await this.#client.postKeyed("/v1/teams/{id}/claim", [this.id], body)).task;
  }

  /** Gives a task to a member or to `lead`, who is woken once it is ready. */
  assignTask(task: string, member: string): Promise<types.Task> {
    const body = { assignee: member };
    return this.#client.postKeyed("/v1/teams/{id}/tasks/{task}/update", [this.id, task], body);
  }

  /** Takes a task from whoever holds it, so that anybody may claim it. */
  releaseTask(task: string): Promise<types.Task> {
    const body = { release: true };
    return this.#client.postKeyed("/v1/teams/{id}/tasks/{task}/update", [this.id, task], body);
  }

  /** Completes a task. Returns the tasks that this made ready. */
  async completeTask(task: string, result?: string): Promise<string[]> {
    const route = "/v1/teams/{id}/tasks/{task}/complete";
    return (await this.#client.postKeyed(route, [this.id, task], { result })).ready;
  }

  /** Cancels a task. Those that depend on it stop waiting, and are returned if ready. */
  async cancelTask(task: string): Promise<string[]> {
    const route = "/v1/teams/{id}/tasks/{task}/cancel";
    return (await this.#client.postKeyed(route, [this.id, task])).ready;
  }

  /** Stops a member by name, as `Thread.stop` does. */
  async shutdown(member: string): Promise<types.Status> {
    const route = "/v1/teams/{id}/members/{name}/shutdown";
    return (await this.#client.post(route, [this.id, member])).status;
  }

  /** A member's changes that have not reached the lead's directory. */
  diff(member: string): Promise<types.Diff> {
    const route = "/v1/teams/{id}/members/{name}/diff";
    return this.#client.get(route, [this.id, member], { slow: true });
  }

  /** Brings a member's changes into the lead's directory. */
  merge(member: string): Promise<types.Merged> {
    return this.#client.postOnce("/v1/teams/{id}/members/{name}/merge", [this.id, member]);
  }

  /** Lets a team that is set aside try again. */
  async resume(): Promise<void> {
    await this.#client.post("/v1/teams/{id}/resume", [this.id]);
  }

  /** Stops the members and archives the team. Returns the mail that the lead had not read. */
  cleanup(options: Options<types.Cleanup> = {}): Promise<types.CleanedUp> {
    return this.#client.post("/v1/teams/{id}/cleanup", [this.id], fields(options), { slow: true });
  }

  /** Deletes an archived team: its board, its mail and its members. */
  purge(options: Options<types.DryRun> = {}): Promise<types.Purged> {
    return this.#client.postOnce("/v1/teams/{id}/purge", [this.id], fields(options));
  }
}
