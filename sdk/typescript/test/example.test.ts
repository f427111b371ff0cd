/** The example, on OpenAI's own client and a mock of its API. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";

import { fakeServer, PACKAGE } from "./rig.js";

interface Body {
  messages: { content: string; tool_calls?: { id: string }[]; tool_call_id?: string }[];
  tools: { function: { name: string } }[];
}

/** A lead that first mistypes a tool's argument, and a critic. */
function answer({ messages }: Body): object {
  const calls = messages.flatMap((message) => message.tool_calls ?? []).map(({ id }) => id);
  const results = messages.filter((message) => message.tool_call_id);
  assert.deepEqual(
    results.map((result) => result.tool_call_id),
    calls,
  );
  const last = messages.at(-1)!.content;
  if (last.includes("Tabs are wider")) return { content: "Tabs, since they are wider." };
  if (last.includes("Argue for tabs")) return { content: "Tabs are wider." };
  if (calls.length === 2) return { content: "I have asked a critic." };
  assert.ok(results.every((result) => result.content.includes("promt")));
  const spawn = { agent: "critic", [calls.length > 0 ? "prompt" : "promt"]: "Argue for tabs" };
  const call = { name: "thread_spawn", arguments: JSON.stringify(spawn) };
  return { tool_calls: [{ id: `call_${calls.length}`, type: "function", function: call }] };
}

test("the job is done across a kill", async (t) => {
  const requests: Body[] = [];
  const url = await fakeServer(t, (request, response) => {
    void json(request).then((body) => {
      if (requests.push(body as Body) === 2) return void first.child.kill("SIGKILL");
      const usage = { prompt_tokens: 10, completion_tokens: 5 };
      response.setHeader("Content-Type", "application/json");
      response.end(JSON.stringify({ choices: [{ message: answer(body as Body) }], usage }));
    });
  });
  const settings = { OPENAI_BASE_URL: url, OPENAI_API_KEY: "none" };
  const env = { ...process.env, ...settings, TSX_TSCONFIG_PATH: `${PACKAGE}/tsconfig.json` };
  const args = ["--import", import.meta.resolve("tsx"), `${PACKAGE}/examples/openai-team.ts`];
  const run = () => promisify(execFile)("node", [...args, "Decide"], { env, timeout: 90_000 });

  const first = run();
  await assert.rejects(first, { signal: "SIGKILL" });
  assert.equal((await run()).stdout, "completed: Tabs, since they are wider.\n");
  assert.deepEqual(requests[2]?.messages.slice(0, 3), requests[1]?.messages);
  const canSpawn = ({ tools }: Body) => tools.some((tool) => tool.function.name === "thread_spawn");
  assert.equal(requests.filter((body) => !canSpawn(body)).length, 1, "one critic has had one turn");
});
