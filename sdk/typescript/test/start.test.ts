/** The server that `start` runs. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { type StartOptions, VERSION } from "teamwake";

import { echo, eventually, PACKAGE, refusal, runJob, serverFile, started } from "./rig.js";

function script(text: string): string {
  writeFileSync("fake", `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return "./fake";
}

test("its version is the package's and the binary's", () => {
  assert.equal(String(execFileSync("teamwake", ["--version"])), `teamwake ${VERSION}\n`);
  assert.ok(readFileSync(`${PACKAGE}/package.json`, "utf8").includes(`"version": "${VERSION}"`));
});

test("a binary that does not fit is named", async (t) => {
  const using = (binary: string) => refusal(started(t, { binary }));
  assert.match(await using("no-teamwake"), /^binary_missing: no program `no-teamwake` is on PATH/);
  assert.match(await using(script("echo teamwake 0.1.0")), /^version_mismatch: .* 0\.1\.0, and/);
  assert.match(await using(script("echo git 2.47")), /^not_teamwake/);
  const binary = script('[ "$1" = --version ] && echo teamwake 0.10.0 || exec teamwake "$@"');
  assert.equal((await runJob(await started(t, { binary }), "echo")).text, "work");
});

test("bad settings are refused with their cause", async (t) => {
  const cases: [Partial<StartOptions>, RegExp][] = [
    [{ config: { max_atempts: 2 } }, /the nearest known one is `max_attempts`/],
    [{ config: { budget: { cost: NaN } } }, /`cost` must be a finite number/],
    [{ check: {} } as never, /no option `check`/],
    [{ config: "missing.toml" }, /cannot read missing\.toml/],
    [{ roles: { echo: { maySpawn: [] } as never } }, /roles\.echo\.maySpawn/],
    [{ checks: { ehco: () => {} } }, /ehco/],
    [{ agents: { "my agent": echo } }, /my agent/],
    [{ agents: { echo: "text" as never } }, /needs a function/],
  ];
  for (const [options, cause] of cases) assert.match(await refusal(started(t, options)), cause);
});

test("a directory has one server", async (t) => {
  const runtime = await started(t);
  assert.match(await refusal(started(t)), new RegExp(`in use by process ${serverFile()?.pid}`));
  assert.equal((await runJob(runtime, "echo")).text, "work");
  await runtime.close();
  assert.equal(serverFile(), undefined);
  assert.match(await refusal(runtime.agents()), /^closed/);
});

test("a config file can give a function its role", async (t) => {
  writeFileSync("teamwake.toml", "[agents.tell]\ninstructions = 'Be brief.'");
  const runtime = await started(t, { config: "teamwake.toml", agents: { tell: (it) => it.text } });
  assert.match((await runJob(runtime, "tell")).text, /Be brief\./);
});

test("a server that keeps ending is given up", async (t) => {
  const binary = script('[ -e broken ] && echo "error: no disk" >&2 && exit 1; exec teamwake "$@"');
  const runtime = await started(t, { binary });
  writeFileSync("broken", "");
  process.kill(serverFile()!.pid, "SIGKILL");
  assert.match(await refusal(runtime.events(1000).next()), /^server_failed: .*no disk/);
});

test("close lets a running turn finish", async (t) => {
  let hasBegun = false;
  const slow = () => ((hasBegun = true), sleep(500, "finished"));
  const runtime = await started(t, { agents: { slow } });
  const { id } = await (await runtime.createThread("slow")).prompt("work");
  await eventually(() => hasBegun);
  await runtime.close({ patienceMs: 90_000 });
  const next = await started(t, { agents: { slow: echo } });
  assert.equal((await (await next.request(id)).outcome()).text, "finished");
});
