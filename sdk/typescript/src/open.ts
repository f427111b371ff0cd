/** The two ways to a runtime. */

import { randomBytes } from "node:crypto";

import { encode, invalid, only } from "./arguments.js";
import { Client, foreign } from "./client.js";
import type { Role } from "./openapi.js";
import { checkBinary, Supervisor } from "./process.js";
import { Runtime } from "./runtime.js";
import { Servers } from "./servers.js";
import type { Agent, Check, Functions } from "./shift.js";
import { checkVersion } from "./version.js";
import { Worker, type WorkerSettings } from "./worker.js";

const PATIENCE_MS = 60_000;
/** An embedded server's own limits are the only ones. */
const UNLIMITED_SESSIONS = 1 << 20;

const SHARED_OPTIONS = ["agents", "checks", "patienceMs", "log"] as const;

interface SharedOptions {
  /** The functions that run turns, by the name of their agent. */
  agents?: Record<string, Agent>;
  /** The functions that check an agent's work, by its name. */
  checks?: Record<string, Check>;
  /** For how long a call is repeated while no server answers. The default is a minute. */
  patienceMs?: number;
  /** Gets warnings, such as an agent's exception. The default is `console.warn`. */
  log?: (message: string) => void;
}

export interface StartOptions extends SharedOptions {
  /** Where the state is kept. Whatever work it holds is taken up. */
  dataDir: string;
  /** By the name of their agent. */
  roles?: Record<string, Role>;
  /** The path of a config file, or the same keys in an object. */
  config?: string | Record<string, unknown>;
  /** The default is a free port on loopback. */
  listen?: string;
  /** The default is the `teamwake` on `PATH`. */
  binary?: string;
}

export interface ConnectOptions extends SharedOptions {
  /** A server, or a leader and its standbys in any order. */
  url: string | readonly string[];
  token: string;
  /** With `agents` or `checks` this process is a worker, and needs it. */
  workerToken?: string;
  /** If a worker has the same after a restart, its threads go on at once. */
  name?: string;
  /** The most turns that it runs at a time. The default is 32. */
  sessions?: number;
}

/** Runs a local server, which is started again if it dies, and ends with this process. */
export async function start(options: StartOptions): Promise<Runtime> {
  only(options, "dataDir", "roles", "config", "listen", "binary", ...SHARED_OPTIONS);
  const { dataDir, roles, config, listen = "127.0.0.1:0", binary = "teamwake" } = options;
  if (typeof dataDir !== "string") throw invalid("`dataDir` must be a directory's path");
  const functions = readFunctions(options);
  await checkBinary(binary);

  // The grace has no end of its own, so that `close` can choose one.
  const args = ["serve", "--embedded", `--data=${dataDir}`, `--listen=${listen}`, "--grace=1year"];
  if (typeof config === "string") args.push(`--config=${config}`);
  const [token, workerToken] = [randomHex(24), randomHex(24)];
  const settings = encode({
    token,
    worker_token: workerToken,
    agents: [...functions.agents.keys()],
    checks: [...functions.checks.keys()],
    roles,
    config: typeof config === "string" ? undefined : config,
  });
  const client = newClient([], token, options);
  const launch = { binary, args, cwd: process.cwd(), settings };
  const supervisor = await Supervisor.start(launch, client.servers);
  // Its name stays the same, so that after a restart no thread waits for the last worker.
  const worker = { token: workerToken, name: "host", sessions: UNLIMITED_SESSIONS, functions };
  return open(client, worker, supervisor);
}

/** Uses a server that is running or, of several, whichever leads. */
export async function connect(options: ConnectOptions): Promise<Runtime> {
  only(options, "url", "token", "workerToken", "name", "sessions", ...SHARED_OPTIONS);
  const { name = `node-${randomHex(4)}`, sessions = 32 } = options;
  const [urls, functions] = [[options.url].flat(), readFunctions(options)];
  if (urls.length === 0 || !urls.every(isHttp)) {
    throw invalid("a server's URL must have the form http://host:port or https://host");
  }
  if (hasAny(functions) && options.workerToken === undefined) {
    throw invalid("`agents` and `checks` need the server's `workerToken`");
  }
  const token = hasAny(functions) ? checkedToken("workerToken", options.workerToken) : "";
  const client = newClient(urls, checkedToken("token", options.token), options);

  const info = (await client.document())?.info;
  const url = client.servers.urls[0] ?? "";
  if (info?.title !== "teamwake" || typeof info.version !== "string") throw foreign(url, 200);
  checkVersion(url, info.version);
  // So that a wrong token fails here.
  await client.get("/v1/events/last");
  return open(client, { token, name, sessions, functions });
}

async function open(
  client: Client,
  settings: WorkerSettings,
  supervisor?: Supervisor,
): Promise<Runtime> {
  const worker = new Worker(client, settings);
  const runtime = new Runtime(client, async (patienceMs) => {
    worker.isLeaving = true;
    await (supervisor ? supervisor.stop(patienceMs) : worker.drain(patienceMs));
    client.close();
    await worker.stop();
  });
  try {
    if (hasAny(settings.functions)) await worker.start();
  } catch (error) {
    await runtime.close({ patienceMs: 0 });
    throw error;
  }
  return runtime;
}

function newClient(urls: readonly string[], token: string, options: SharedOptions): Client {
  const { patienceMs = PATIENCE_MS, log = console.warn } = options;
  return new Client(new Servers(urls, log), token, patienceMs);
}

function readFunctions({ agents = {}, checks = {} }: SharedOptions): Functions {
  for (const [name, value] of [...Object.entries(agents), ...Object.entries(checks)]) {
    if (typeof value !== "function") throw invalid(`"${name}" needs a function`);
  }
  return { agents: new Map(Object.entries(agents)), checks: new Map(Object.entries(checks)) };
}

function hasAny({ agents, checks }: Functions): boolean {
  return agents.size + checks.size > 0;
}

function isHttp(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const url = new URL(text);
  return ["http:", "https:"].includes(url.protocol) && !(url.search || url.hash || url.username);
}

/** It may be the content of a file, with a byte order mark and a line's end. */
function checkedToken(what: string, given: string | undefined): string {
  const token = given?.trim() ?? "";
  if (!/^[!-~]+$/.test(token)) throw invalid(`\`${what}\` must be one word of visible ASCII`);
  return token;
}

function randomHex(bytes: number): string {
  return randomBytes(bytes).toString("hex");
}
