/** A local `teamwake serve`, which is started again if it dies, and ends with this process. */

import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import { TeamwakeError } from "./errors.js";
import type { Log, Servers } from "./servers.js";
import { endsWithin } from "./time.js";
import { checkVersion } from "./version.js";

const MOST_RESTARTS = 5;
const RESTART_WINDOW_MS = 60_000;
const FORCED_SHUTDOWN_MS = 20_000;
const SIGNAL_EVERY_MS = 100;
const LAST_WORDS = 10;

export async function checkBinary(binary: string): Promise<void> {
  let printed = "";
  try {
    printed = (await promisify(execFile)(binary, ["--version"])).stdout;
  } catch (error) {
    // The code is a number if the program has run.
    const { code } = error as { code?: unknown };
    if (typeof code === "string") {
      throw new TeamwakeError(
        "binary_missing",
        `no program \`${binary}\` ${binary.includes("/") ? "can be run" : "is on PATH"} (${code}); ` +
          "install it with `cargo install --path .` in a checkout of teamwake, or pass its path " +
          "as `binary`",
      );
    }
  }
  const version = /^teamwake (\S+)/.exec(printed)?.[1];
  if (version === undefined) {
    throw new TeamwakeError("not_teamwake", `${binary} is not the teamwake command`);
  }
  checkVersion(binary, version);
}

export interface Launch {
  binary: string;
  args: string[];
  cwd: string;
  settings: string;
}

/** Keeps `servers` pointing at a server that runs. */
export class Supervisor {
  #server: Server;
  #isStopping = false;

  private constructor(
    private readonly launch: Launch,
    private readonly servers: Servers,
  ) {
    this.#server = new Server(launch, servers.log);
  }

  static async start(launch: Launch, servers: Servers): Promise<Supervisor> {
    const supervisor = new Supervisor(launch, servers);
    if (!(await supervisor.#awaitUrl())) {
      const cause = await supervisor.#server.ended;
      throw new TeamwakeError("start_failed", `teamwake did not start: ${cause}`);
    }
    void supervisor.#watch();
    return supervisor;
  }

  /** Running turns have `patienceMs` to end. */
  async stop(patienceMs: number): Promise<void> {
    this.#isStopping = true;
    await this.#server.stop(patienceMs);
  }

  async #awaitUrl(): Promise<boolean> {
    const url = await this.#server.url;
    this.servers.urls = url === undefined ? [] : [url];
    return url !== undefined;
  }

  async #watch(): Promise<void> {
    let restarts: number[] = [];
    for (;;) {
      const cause = await this.#server.ended;
      // Another program may get its port, and must not be sent the tokens.
      this.servers.urls = [];
      restarts = restarts.filter((at) => performance.now() - at < RESTART_WINDOW_MS);
      if (this.#isStopping) return;
      if (restarts.length >= MOST_RESTARTS) {
        const error = new TeamwakeError("server_failed", `the server keeps ending: ${cause}`);
        this.servers.log(error.message);
        return this.servers.end(error);
      }
      this.servers.log(`teamwake's server is started again: ${cause}`);
      await sleep(100 * restarts.length);
      if (this.#isStopping) return;
      restarts.push(performance.now());
      this.#server = new Server(this.launch, this.servers.log);
      await this.#awaitUrl();
    }
  }
}

/** One run of the command. It ends when its stdin is closed. */
class Server {
  /** Undefined if it has ended before it listened. */
  readonly url: Promise<string | undefined>;
  /** With the cause. */
  readonly ended: Promise<string>;
  readonly #process: ChildProcessWithoutNullStreams;
  #lastWords: string[] = [];

  constructor({ binary, args, cwd, settings }: Launch, log: Log) {
    // In a session of its own, so that Ctrl-C reaches only the program.
    this.#process = spawn(binary, args, { cwd, detached: true });
    // If it has ended already, its stderr says why.
    this.#process.stdin.on("error", () => {}).write(`${settings}\n`);
    this.ended = once(this.#process, "close").then(
      () => this.#cause(),
      (error: Error) => error.message,
    );

    let isReady = false;
    createInterface(this.#process.stderr).on("line", (line) => {
      this.#lastWords = [...this.#lastWords, line].slice(-LAST_WORDS);
      if (isReady) log(line);
    });
    this.url = new Promise((resolve) => {
      createInterface(this.#process.stdout).once("line", (url) => {
        isReady = true;
        for (const line of this.#lastWords) log(line);
        resolve(url);
      });
      void this.ended.then(() => resolve(undefined));
    });
  }

  async stop(patienceMs: number): Promise<void> {
    if (await this.#endsOn("SIGTERM", patienceMs)) return;
    // A second signal ends the server's wait for turns. Two that come together count as one.
    for (let waited = 0; waited < FORCED_SHUTDOWN_MS; waited += SIGNAL_EVERY_MS) {
      if (await this.#endsOn("SIGTERM", SIGNAL_EVERY_MS)) return;
    }
    await this.#endsOn("SIGKILL", FORCED_SHUTDOWN_MS);
  }

  #endsOn(signal: NodeJS.Signals, withinMs: number): Promise<boolean> {
    this.#process.kill(signal);
    return endsWithin(withinMs, this.ended);
  }

  #cause(): string {
    const { exitCode, signalCode } = this.#process;
    if (signalCode !== null) return `it was ended by ${signalCode}`;
    const said = this.#lastWords.join("\n").replace(/^error: /, "");
    return exitCode !== 0 && said !== "" ? said : `it exited with status ${exitCode}`;
  }
}
