/** Each method of each handle, against the real server. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";

import type { Runtime, Turn } from "teamwake";

import { all, echo, eventually, refusal, started } from "./rig.js";

function writer({ thread }: Turn): void {
  writeFileSync(`${thread.cwd}/${thread.name}.txt`, "new\n");
}

async function asker(turn: Turn): Promise<string | undefined> {
  if (turn.envelope.initiator !== "host") return turn.mail.at(-1).kind;
  const allowed = await turn.askPermission("Go", { kind: "command", readOnly: true });
  await turn.tools.call("host_ask", { text: `Allowed: ${allowed}` });
}

const agents = { echo, writer, asker };
const ids = (records: { id: string }[]) => records.map(({ id }) => id);
const approval = (runtime: Runtime) => eventually(async () => (await runtime.approvals())[0]);
const question = (runtime: Runtime) => eventually(async () => (await runtime.questions())[0]);

test("a thread", async (t) => {
  const runtime = await started(t);
  const options = { name: "a", metadata: { myKey: "v" }, budget: { turns: 1 } };
  const thread = await runtime.createThread("echo", options);
  await thread.setModel("small");
  await thread.setMode("plan");
  const first = await thread.prompt('{"n": 1}', { replySchema: { type: "object" }, key: "first" });
  assert.deepEqual((await first.outcome()).value, { n: 1 });
  assert.equal((await thread.prompt("other", { key: "first" })).id, first.id);
  const info = await (await runtime.thread(thread.id)).info();
  assert.deepEqual([info.name, info.metadata, info.mode], ["a", { myKey: "v" }, "plan"]);
  assert.equal((await runtime.turn(info.last_turn!)).model, "small");
  assert.equal((await runtime.item(first.id)).from, "host");
  assert.equal((await thread.spent()).turns, 1);

  const second = await thread.prompt("second");
  await eventually(async () => (await thread.status()) === "parked");
  assert.equal(await second.tryOutcome(), null);
  assert.deepEqual((await thread.raiseBudget({ turns: 9 })).resumed, [thread.id]);
  await second.outcome();
  await thread.setBudget({ cost: 2.5 });
  assert.equal((await thread.info()).budget?.cost, 2.5);
  assert.deepEqual(ids(await all(thread.items())), ids([first, second]));
  assert.deepEqual(ids(await all(thread.latestItems())), ids([second, first]));
  assert.deepEqual(ids(await all(thread.requests(second.id))), [first.id]);
  assert.notDeepEqual((await thread.activity()).recent, []);
  assert.deepEqual([await thread.left(), await thread.journal()], [[], []]);
  assert.match(await refusal(thread.cover(first.id, info.last_turn!)), /is not an outcome/);

  const child = await thread.spawn("help", { name: "b" });
  assert.equal((await child.request.outcome()).name, "b");
  for (const hold of ["pause", "suspend"] as const) {
    await thread[hold]({ tree: true });
    assert.equal(await child.thread.status(), "paused");
    await thread.resume({ tree: true });
    assert.equal(await child.thread.status(), "idle");
  }
  assert.equal(await child.thread.stop(), "stopped");
  await thread.forceStop();
  assert.equal((await thread.purge({ dryRun: true })).threads.length, 2);
  await thread.purge();
  assert.deepEqual([await all(runtime.threads()), await runtime.check()], [[], []]);
});

test("a list has all its pages", async (t) => {
  const runtime = await started(t);
  const made = await Promise.all(Array.from({ length: 205 }, () => runtime.createThread("echo")));
  assert.deepEqual(new Set(ids(await all(runtime.threads()))), new Set(ids(made)));
  assert.equal((await all(runtime.threads(undefined, { root: made[0]!.id }))).length, 1);
});

test("a team", async (t) => {
  const identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"];
  execFileSync("git", ["init", "-q", "project"]);
  execFileSync("git", ["-C", "project", ...identity, "commit", "-qm.", "--allow-empty"]);
  const runtime = await started(t, { agents });
  const lead = await runtime.createThread("echo", { cwd: resolve("project") });
  const team = await lead.createTeam("crew");
  assert.equal((await runtime.team(team.id)).lead.id, lead.id);
  assert.deepEqual(await all(runtime.teams()), [await team.info()]);
  for (const name of ["ann", "bob"]) {
    const { request } = await team.spawn(name, "write", { agent: "writer", planApproval: false });
    assert.equal((await request.outcome()).left[0]?.kind, "unmerged");
  }
  const bob = await team.member("bob");
  const changes = [team.diff("ann"), bob.diff()];
  const files = (await Promise.all(changes)).flatMap((diff) => diff.files);
  assert.deepEqual(files, ["ann.txt", "bob.txt"]);
  assert.deepEqual([...(await team.merge("ann")).files, ...(await bob.merge()).files], files);
  assert.equal((await team.spent()).turns, 2);

  const tasks = [
    { content: "a", key: "a" },
    { content: "b", depends_on: ["a"] },
  ];
  const [a, b] = ids(await team.addTasks(tasks)) as [string, string];
  assert.equal((await team.claim("ann"))?.id, a);
  assert.equal((await team.releaseTask(a)).assignee, null);
  assert.equal((await team.assignTask(b, "lead")).assignee, "lead");
  await lead.pause();
  assert.deepEqual(await team.completeTask(a, "A"), [b]);
  assert.deepEqual(await team.cancelTask(b), []);
  const board = (await team.tasks()).map(({ status, result }) => `${status} ${result}`);
  assert.deepEqual(board, ["completed A", "cancelled null"]);

  assert.equal((await team.message("lead", "quiet", { wake: false })).request, null);
  assert.equal((await (await team.message("ann", "again")).request?.outcome())?.name, "ann");
  assert.deepEqual((await team.broadcast("all", { wake: false })).sort(), ["ann", "bob", "lead"]);
  assert.ok((await all(team.history())).some(({ text }) => text === "all"));
  await team.resume();
  await team.shutdown("ann");
  const { unread } = await team.cleanup({ force: true, acknowledgeUncommitted: true });
  assert.ok(unread.some(({ text }) => text === "quiet"));
  assert.deepEqual([(await team.purge()).teams, await runtime.check()], [[team.id], []]);
});

test("approvals and questions", async (t) => {
  const runtime = await started(t, { agents });
  for (const agrees of [true, false]) {
    const request = await (await runtime.createThread("asker")).prompt("go");
    const asked = await approval(runtime);
    assert.deepEqual([asked.action.kind, asked.action.read_only], ["command", true]);
    await (agrees ? asked.approve() : asked.deny());
    const open = await question(runtime);
    assert.equal(open.text, `Allowed: ${agrees}`);
    await (agrees ? open.answer("Yes") : open.decline());
    assert.equal((await request.outcome()).text, agrees ? "answer" : "question-declined");
  }
});

test("a retry after an interrupt", async (t) => {
  const runtime = await started(t, { agents });
  const thread = await runtime.createThread("asker");
  const request = await thread.prompt("go");
  await approval(runtime);
  await thread.interrupt();
  assert.equal((await request.outcome()).status, "interrupted");
  const again = await request.retry();
  await runtime.deny((await approval(runtime)).id);
  await runtime.decline((await question(runtime)).id, "No");
  assert.equal((await again.outcome()).text, "question-declined");
});

test("timers, agents and tenants", async (t) => {
  const runtime = await started(t);
  const thread = await runtime.createThread("echo", { tenant: "acme" });
  const timer = await thread.schedule("Triage", { cron: "0 9 1 1 *", time_zone: "Europe/Oslo" });
  const listed = [...(await thread.timers()), ...(await all(runtime.timers()))];
  assert.deepEqual(ids(listed), [timer.id, timer.id]);
  await timer.cancel();
  assert.deepEqual(await thread.timers(), []);

  await runtime.setRole("critic", { based_on: "echo", description: "Argues" });
  await runtime.resumeAgent("critic");
  assert.equal((await runtime.agents())[0]?.role.description, "Argues");
  assert.equal((await runtime.workers())[0]?.status, "connected");

  const tenant = runtime.tenant("acme");
  await tenant.setQuota({ concurrent_turns: 2 });
  assert.equal((await runtime.tenants())[0]?.quota.concurrent_turns, 2);
  await tenant.resetQuota();
  assert.equal((await tenant.info()).quota.concurrent_turns, null);
});

test("what would be misread is refused", async (t) => {
  const runtime = await started(t);
  const thread = await runtime.createThread("echo");
  await thread.stop();
  for (const call of [
    () => runtime.createThread("echo", { budget: { cost: NaN } }),
    () => runtime.thread(undefined as never),
    () => runtime.events(1e9).next(),
    () => thread.purge(true as never),
    () => thread.pause(true as never),
  ]) {
    assert.match(await refusal(Promise.resolve().then(call as () => unknown)), /^invalid_argument/);
  }
});
