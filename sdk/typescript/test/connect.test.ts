/** Servers that `connect` may meet. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { type Agent, connect, type ConnectOptions } from "teamwake";

import { echo, eventually, fakeServer, refusal, runJob, serverFile } from "./rig.js";

const [token, workerToken] = ["the-token-of-the-host", "the-token-of-workers"];

async function server(t: TestContext): Promise<string> {
  writeFileSync("teamwake.toml", "agents.echo.remote = true");
  writeFileSync("host", token);
  writeFileSync("worker", workerToken);
  const args = ["serve", "--data=state", "--token-file=host", "--worker-token-file=worker"];
  const child = spawn("teamwake", args, { stdio: "ignore" });
  t.after(() => child.kill("SIGKILL"));
  return (await eventually(serverFile)).url;
}

function posingAs(version: string, answer?: RequestListener): RequestListener {
  return (request, response) => {
    if (/^\/(openapi.json|v1\/events\/last)/.test(request.url!)) {
      response.end(JSON.stringify({ info: { title: "teamwake", version } }));
    } else answer?.(request, response);
  };
}

const standby: RequestListener = (_, response) => {
  response.writeHead(503).end(JSON.stringify({ error: { code: "standby", message: "ask" } }));
};

async function code(url: string, options: Partial<ConnectOptions> = {}): Promise<string> {
  const refused = await refusal(connect({ url, token, ...options }));
  assert.doesNotMatch(refused, /the-token/);
  return refused.split(":")[0]!;
}

test("it finds the leader, and takes tokens as files have them", async (t) => {
  const url = [await fakeServer(t, standby), `${await server(t)}/`];
  const tokens = { token: `\ufeff${token}\r\n`, workerToken: `${workerToken}\n` };
  await using runtime = await connect({ url, agents: { echo }, ...tokens });
  assert.equal((await runJob(runtime, "echo")).text, "work");
});

test("wrong settings fail at once", async (t) => {
  const [url, agents] = [await server(t), { echo }];
  assert.equal(await code(url, { token: "the-token-of-nobody" }), "unauthorized");
  assert.equal(await code(url, { token: "the-token\nHost: x" }), "invalid_argument");
  assert.equal(await code(url.replace("http://", "")), "invalid_argument");
  assert.equal(await code(url, { agents }), "invalid_argument");
  assert.equal(await code(url, { agents, workerToken: token }), "forbidden");
  assert.equal(await code(url, { agents: { other: echo }, workerToken }), "unknown_agent");
  // Otherwise the work would pass unchecked.
  assert.equal(await code(url, { checks: { echo() {} }, workerToken }), "unknown_agent");
});

test("a server that does not fit is named", async (t) => {
  const page: RequestListener = (_, response) => response.end("<h1>Welcome</h1>");
  assert.equal(await code(await fakeServer(t, posingAs("0.1.0"))), "version_mismatch");
  assert.equal(await code(await fakeServer(t, page)), "not_teamwake");
  assert.equal(await code(await fakeServer(t, standby), { patienceMs: 100 }), "standby");
});

test("a call with no key is not repeated once it may have arrived", async (t) => {
  let merges = 0;
  const answer: RequestListener = (request, response) => {
    if (request.method === "GET") response.end("{}");
    else if (++merges === 1) standby(request, response);
    else request.socket.destroy();
  };
  await using runtime = await connect({
    url: await fakeServer(t, posingAs("9.0.0", answer)),
    token,
  });
  assert.match(await refusal((await runtime.thread("th_1")).merge()), /may have taken effect/);
  assert.equal(merges, 2);
});

test("events of a later release are passed on", async (t) => {
  const events = [
    { seq: 1, at: 0, type: "thread-forked" },
    { error: { code: "events_expired", message: "gone" } },
  ];
  // One event for each connection, and then half of another.
  const answer: RequestListener = (request, response) => {
    response.end(`data: ${JSON.stringify(events[Number(request.url!.at(-1))])}\n\ndata: {"seq"`);
  };
  await using runtime = await connect({
    url: await fakeServer(t, posingAs("9.0.0", answer)),
    token,
  });
  const stream = runtime.events();
  assert.deepEqual((await stream.next()).value, events[0]);
  assert.match(await refusal(stream.next()), /^events_expired/);
});

test("a close lets a running turn finish", async (t) => {
  let hasBegun = false;
  const slow: Agent = ({ signal }) => ((hasBegun = true), sleep(500, "finished", { signal }));
  const options = { url: await server(t), token, workerToken };
  const worker = await connect({ ...options, agents: { echo: slow } });
  const { id } = await (await worker.createThread("echo")).prompt("work");
  await eventually(() => hasBegun);
  await worker.close({ patienceMs: 90_000 });
  await using runtime = await connect({ ...options, agents: { echo } });
  assert.equal((await (await runtime.request(id)).outcome()).text, "finished");
});
