/** Each test gets a directory of its own, and the checkout's binary on `PATH`. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, beforeEach, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { start, TeamwakeError } from "teamwake";
import type { Agent, Runtime, StartOptions, types } from "teamwake";

export const PACKAGE = resolve(import.meta.dirname, "..");
process.env.PATH = [join(PACKAGE, "../../target/debug"), process.env.PATH].join(delimiter);

const scratch = mkdtempSync(join(tmpdir(), "teamwake-"));
beforeEach(() => process.chdir(mkdtempSync(join(scratch, "test-"))));
after(() => rmSync(scratch, { recursive: true, maxRetries: 5 }));

export const echo: Agent = (turn) => turn.mail.at(-1).text;

/** A runtime that is closed with the test. */
export async function started(
  t: TestContext,
  options: Partial<StartOptions> = {},
): Promise<Runtime> {
  const runtime = await start({ dataDir: "state", agents: { echo }, log() {}, ...options });
  t.after(() => runtime.close({ patienceMs: 0 }));
  return runtime;
}

export async function runJob(
  runtime: Runtime,
  agent: string,
  text = "work",
): Promise<types.Outcome> {
  return (await (await runtime.createThread(agent)).prompt(text)).outcome();
}

/** Its code and its message. */
export async function refusal(work: Promise<unknown>): Promise<string> {
  const error = await work.then(
    () => undefined,
    (error: unknown) => error,
  );
  assert.ok(error instanceof TeamwakeError, String(error));
  return `${error.code}: ${error.message}`;
}

export async function eventually<T>(
  find: () => Promise<T | undefined> | T | undefined,
): Promise<T> {
  for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(10)) {
    const found = await find();
    if (found) return found;
  }
  assert.fail(`timed out: ${String(find)}`);
}

export function serverFile(): { url: string; pid: number } | undefined {
  const path = "state/server.json";
  return existsSync(path) ? (JSON.parse(readFileSync(path, "utf8")) as never) : undefined;
}

export async function fakeServer(t: TestContext, answer: RequestListener): Promise<string> {
  const server = createServer(answer).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}
