"""Each method of each handle, against the real server."""

import asyncio
import subprocess
from pathlib import Path

import pytest
from conftest import echo, eventually

import teamwake
from teamwake import Budget, NewTask, Quota, Role, Schedule, TeamwakeError


async def writer(turn):
    Path(turn.thread.cwd, f"{turn.thread.name}.txt").write_text("new\n")


async def asker(turn):
    if turn.envelope.initiator != "host":
        return turn.mail[-1].kind
    await turn.tools.call("host_ask", {"text": f"Allowed: {await turn.ask_permission('Go')}"})


@pytest.fixture
async def runtime():
    agents = {"echo": echo, "writer": writer, "asker": asker}
    async with teamwake.start(data_dir="state", agents=agents) as runtime:
        yield runtime
        assert await runtime.check() == []


@pytest.fixture
def repository(tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.check_call(["git", "init", "-q", "project"])
    subprocess.check_call(["git", "-C", "project", *identity, "commit", "-qm.", "--allow-empty"])
    return tmp_path / "project"


async def listed(items):
    return [item async for item in items]


async def test_a_thread(runtime):
    budget = Budget(turns=1)
    thread = await runtime.create_thread("echo", name="a", metadata={"k": "v"}, budget=budget)
    await thread.set_model("small")
    await thread.set_mode("plan")
    first = await thread.prompt('{"n": 1}', reply_schema={"type": "object"}, key="first")
    assert (await first.outcome()).value == {"n": 1}
    assert await thread.prompt("other", key="first") == first
    info = await (await runtime.thread(thread.id)).info()
    assert (info.name, info.metadata, info.model, info.mode) == ("a", {"k": "v"}, "small", "plan")
    assert (await runtime.turn(info.last_turn)).model == "small"
    assert (await runtime.item(first.id)).from_ == "host"
    assert (await thread.spent()).turns == 1

    second = await thread.prompt("second")

    async def is_parked():
        return await thread.status() == "parked"

    await eventually(is_parked)
    assert await second.try_outcome() is None
    assert (await thread.raise_budget(Budget(turns=9))).resumed == [thread.id]
    await second.outcome()
    await thread.set_budget(Budget(cost=2.5))
    assert (await thread.info()).budget == Budget(cost=2.5)
    assert [item.id for item in await listed(thread.items())] == [first.id, second.id]
    assert [item.id for item in await listed(thread.latest_items())] == [second.id, first.id]
    assert [one.outcome.text for one in await listed(thread.requests(second.id))] == ['{"n": 1}']
    assert (await thread.activity()).recent
    assert (await thread.left(), await thread.journal()) == ([], [])
    with pytest.raises(TeamwakeError, match="is not an outcome"):
        await thread.cover(first.id, info.last_turn)

    child, request = await thread.spawn("help", name="b")
    assert (await request.outcome()).name == "b"
    for hold in [thread.pause, thread.suspend]:
        await hold(tree=True)
        assert await child.status() == "paused"
        await thread.resume(tree=True)
        assert await child.status() == "idle"
    assert await child.stop() == "stopped"
    await thread.force_stop()
    assert sorted((await thread.purge(dry_run=True)).threads) == [thread.id, child.id]
    await thread.purge()
    assert await listed(runtime.threads()) == []


async def test_a_list_has_all_its_pages(runtime):
    threads = await asyncio.gather(*(runtime.create_thread("echo") for _ in range(205)))
    assert {info.id async for info in runtime.threads()} == {thread.id for thread in threads}
    assert len(await listed(runtime.threads(root=threads[0].id))) == 1


async def test_a_team(runtime, repository):
    lead = await runtime.create_thread("echo", cwd=repository)
    team = await lead.create_team("crew")
    assert await runtime.team(team.id) == team
    assert await listed(runtime.teams()) == [await team.info()]
    for name in ["ann", "bob"]:
        member, request = await team.spawn(name, "write", agent="writer")
        assert [left.files for left in (await request.outcome()).left] == [[f"{name}.txt"]]
    assert await team.member("bob") == member
    assert [(await team.diff("ann")).files, (await member.diff()).files] == [
        ["ann.txt"],
        ["bob.txt"],
    ]
    assert (await team.merge("ann")).files + (await member.merge()).files == ["ann.txt", "bob.txt"]
    assert (await team.spent()).turns == 2

    tasks = [NewTask(content="a", key="a"), NewTask(content="b", depends_on=["a"])]
    a, b = await team.add_tasks(tasks)
    assert (await team.claim("ann")).id == a.id
    assert (await team.release_task(a.id)).assignee is None
    assert (await team.assign_task(b.id, "lead")).assignee == "lead"
    await lead.pause()
    assert await team.complete_task(a.id, "A") == [b.id]
    assert await team.cancel_task(b.id) == []
    assert [(task.status, task.result) for task in await team.tasks()] == [
        ("completed", "A"),
        ("cancelled", None),
    ]

    assert (await team.message("lead", "quiet", wake=False)).request is None
    assert (await (await team.message("ann", "again")).request.outcome()).name == "ann"
    assert sorted(await team.broadcast("all", wake=False)) == ["ann", "bob", "lead"]
    assert "all" in [item.text async for item in team.history()]
    await team.resume()
    await team.shutdown("ann")
    assert "quiet" in [mail.text for mail in (await team.cleanup(force=True)).unread]
    assert (await team.purge()).teams == [team.id]


@pytest.mark.parametrize("agrees", [True, False])
async def test_approvals_and_questions(runtime, agrees):
    request = await (await runtime.create_thread("asker")).prompt("go")
    [approval] = await eventually(runtime.approvals)
    await (approval.approve() if agrees else approval.deny())
    [question] = await eventually(runtime.questions)
    assert question.text == f"Allowed: {agrees}"
    await (question.answer("Yes") if agrees else question.decline())
    assert (await request.outcome()).text == ("answer" if agrees else "question-declined")


async def test_a_retry_after_an_interrupt(runtime):
    thread = await runtime.create_thread("asker")
    request = await thread.prompt("go")
    await eventually(runtime.approvals)
    await thread.interrupt()
    assert (await request.outcome()).status == "interrupted"
    again = await request.retry()
    await runtime.deny((await eventually(runtime.approvals))[0].id)
    await runtime.decline((await eventually(runtime.questions))[0].id, "No")
    assert (await again.outcome()).text == "question-declined"


async def test_timers_agents_and_tenants(runtime):
    thread = await runtime.create_thread("echo", tenant="acme")
    timer = await thread.schedule("Triage", Schedule(cron="0 9 1 1 *", time_zone="Europe/Oslo"))
    assert await thread.timers() == await listed(runtime.timers()) == [timer]
    await timer.cancel()
    assert await thread.timers() == []

    await runtime.set_role("critic", Role(based_on="echo", description="Argues"))
    await runtime.resume_agent("critic")
    assert {one.name: one.role.description for one in await runtime.agents()}["critic"] == "Argues"
    assert [worker.status for worker in await runtime.workers()] == ["connected"]

    tenant = runtime.tenant("acme")
    await tenant.set_quota(Quota(concurrent_turns=2))
    assert [one.quota.concurrent_turns for one in await runtime.tenants()] == [2]
    await tenant.reset_quota()
    assert (await tenant.info()).quota.concurrent_turns is None


async def test_what_would_be_misread_is_refused(runtime):
    for call in [runtime.thread(None), runtime.thread(""), anext(runtime.events(10**9))]:
        with pytest.raises(TeamwakeError) as raised:
            await call
        assert raised.value.code == "invalid_argument"
