/** One WebSocket to a coordinator. It can break at any time. */

import { on, once } from "node:events";

import { WebSocket } from "ws";

import { PASSING_STATUSES } from "./client.js";
import { TeamwakeError } from "./errors.js";
import { MESSAGE_BYTES, type Message } from "./protocol.js";
import { unreachable } from "./servers.js";

export class Connection {
  readonly #socket: WebSocket;
  readonly #frames: AsyncIterator<unknown>;

  constructor(
    private readonly url: string,
    token: string,
  ) {
    this.#socket = new WebSocket(`${url}/v1/workers/connect`, {
      headers: { Authorization: `Bearer ${token}` },
      maxPayload: MESSAGE_BYTES,
      perMessageDeflate: false,
    });
    // From the start, so that none is missed which comes right after another.
    this.#frames = on(this.#socket, "message", { close: ["close"] });
    this.#socket.on("error", () => {});
  }

  async opened(): Promise<void> {
    let status: number | undefined;
    this.#socket.once("unexpected-response", (_, response) => {
      status = response.statusCode;
      this.close();
    });
    try {
      await once(this.#socket, "open");
    } catch (error) {
      throw status === undefined ? error : handshakeError(this.url, status);
    }
  }

  /** If the connection has broken, the text is lost. */
  send(text: string): void {
    this.#socket.send(text, () => {});
  }

  /** Undefined once the connection has broken. */
  async receive(): Promise<Message | undefined> {
    try {
      const next = await this.#frames.next();
      return next.done ? undefined : (JSON.parse(String((next.value as [Buffer])[0])) as Message);
    } catch {
      return undefined;
    }
  }

  /** It does not wait for the other end, which may be frozen. */
  close(): void {
    this.#socket.terminate();
  }
}

function handshakeError(url: string, status: number): Error {
  if (PASSING_STATUSES.includes(status)) return unreachable(url, `status ${status}`);
  if (status === 401 || status === 403) {
    const advice = "`workerToken` must be the one in the file after `serve --worker-token-file`";
    return new TeamwakeError(status === 401 ? "unauthorized" : "forbidden", advice);
  }
  const advice = "a proxy in front must pass WebSockets on";
  return new TeamwakeError("unreachable", `${url} takes no workers (status ${status}); ${advice}`);
}
