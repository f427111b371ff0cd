/** Functions that are written as people write them. */

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Agent, Turn } from "teamwake";

import { all, echo, eventually, runJob, started } from "./rig.js";

test("a mistake fails its own job and no other", async (t) => {
  const noNumber = { input_tokens: NaN, output_tokens: 1, cost: 0 };
  const cases: [Agent, RegExp][] = [
    [() => ({ verdict: true }) as never, /must return a string or nothing/],
    [(turn) => turn.report({ usage: noNumber }), /usage needs whole/],
    [(turn) => turn.report("text" as never), /must be an object/],
    [(turn) => turn.report(noNumber as never), /no option `input_tokens`/],
    [(turn) => turn.tools.call("thread_wait", {}, "key" as never), /must be an object/],
    [(turn) => turn.journal.append(1n), /BigInt/],
    // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- as some clients do
    [() => Promise.reject({ status: 500 }), /status: 500/],
    [() => Promise.reject(new Error("a", { cause: new Error("b") })), /Caused by: Error: b/],
  ];
  const agents = { echo, ...Object.fromEntries(cases.map(([agent], at) => [`a${at}`, agent])) };
  const runtime = await started(t, { agents, config: { max_attempts: 1 } });
  for (const [at, [, cause]] of cases.entries()) {
    const [wrong, right] = await Promise.all([runJob(runtime, `a${at}`), runJob(runtime, "echo")]);
    assert.deepEqual([wrong.status, right.status], ["failed", "completed"]);
    assert.match(wrong.text, cause);
  }
});

test("a check passes work only by returning nothing", async (t) => {
  const checks = { echo: ({ text }: { text: string }) => JSON.parse(text) as never };
  const runtime = await started(t, { checks, config: { max_refusals: 0 } });
  for (const verdict of ["false", "true", '""']) {
    assert.equal((await runJob(runtime, "echo", verdict)).status, "failed");
  }
});

test("a wait that a turn leaves behind covers nothing, and is no unhandled rejection", async (t) => {
  async function lead(turn: Turn): Promise<string> {
    if (turn.envelope.initiator !== "host") return `woken with ${turn.mail.at(-1).text}`;
    await turn.tools.call("thread_spawn", { agent: "echo", prompt: "42" });
    void turn.tools.call("thread_wait");
    return "";
  }
  const runtime = await started(t, { agents: { lead, echo } });
  assert.equal((await runJob(runtime, "lead")).text, "woken with 42");
});

test("more waits than connections hold up no other call, and can be given up", async (t) => {
  const runtime = await started(t);
  await runtime.tenant("late").hold();
  const request = await (await runtime.createThread("echo", { tenant: "late" })).prompt("work");
  const signal = AbortSignal.timeout(50);
  const givenUp = [request.outcome({ signal }), all(runtime.events(0, { signal }))];
  await Promise.all(givenUp.map((wait) => assert.rejects(wait, { name: "TimeoutError" })));

  const waits = Array.from({ length: 600 }, () => request.outcome());
  assert.equal((await runJob(runtime, "echo", "first")).text, "first");
  await runtime.tenant("late").resume();
  assert.ok((await Promise.all(waits)).every(({ text }) => text === "work"));
});

test("the events end when the runtime is closed", async (t) => {
  const runtime = await started(t);
  const stream = runtime.events();
  assert.equal((await stream.next()).value?.seq, 1);
  const rest = all(stream);
  await runtime.close();
  assert.ok((await rest).every((event, at) => event.seq === at + 2));
});

test(
  "a function that ignores its signal does not hold its thread",
  { timeout: 90_000 },
  async (t) => {
    let turns = 0;
    const stubborn = () => (++turns === 1 ? new Promise<string>(() => {}) : "done");
    const runtime = await started(t, { agents: { stubborn } });
    const thread = await runtime.createThread("stubborn");
    const first = await thread.prompt("hang");
    await eventually(() => turns === 1);
    await thread.interrupt();
    assert.equal((await first.outcome()).status, "interrupted");
    assert.equal((await (await thread.prompt("work")).outcome()).text, "done");
  },
);

test("half of an emoji in a prompt becomes a replacement character", async (t) => {
  assert.equal((await runJob(await started(t), "echo", "a🦀".slice(0, 2))).text, "a\ufffd");
});
