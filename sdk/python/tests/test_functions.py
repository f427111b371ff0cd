"""Functions that are written as people write them."""

import asyncio
import contextlib

import pytest
from conftest import echo, run_job

import teamwake
from teamwake import Usage


async def returns_a_dict(turn):
    return {"verdict": True}


async def reports_no_number(turn):
    turn.report(usage=Usage(input_tokens=None, output_tokens=1, cost=0))


async def journals_no_json(turn):
    await turn.journal.append(float("nan"))


async def replaces_the_journal_with_a_dict(turn):
    await turn.journal.replace({"role": "user"})


async def raises_no_exception(turn):
    raise BaseExceptionGroup("several", [GeneratorExit()])


async def awaits_a_cancelled_task(turn):
    task = asyncio.create_task(asyncio.sleep(90))
    task.cancel()
    await task


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (lambda turn: "text", "`async def`"),
        (returns_a_dict, "must return `str` or `None`, and not `dict`"),
        (reports_no_number, "tokens must be whole numbers"),
        (journals_no_json, "ValueError: Out of range float"),
        (replaces_the_journal_with_a_dict, "must be a list"),
        (raises_no_exception, "several"),
        (awaits_a_cancelled_task, "in awaits_a_cancelled_task"),
    ],
)
async def test_a_mistake_fails_its_own_job_and_no_other(agent, cause):
    agents, config = {"wrong": agent, "echo": echo}, {"max_attempts": 1}
    async with teamwake.start(data_dir="state", agents=agents, config=config) as runtime:
        wrong, right = await asyncio.gather(run_job(runtime, "wrong"), run_job(runtime, "echo"))
    assert wrong.status == "failed" and cause in wrong.text
    assert right.status == "completed"


@pytest.mark.parametrize("verdict", [False, True, ""])
async def test_only_none_passes_a_check(verdict):
    async def check(work):
        return verdict

    async with teamwake.start(
        data_dir="state", agents={"echo": echo}, checks={"echo": check}, config={"max_refusals": 0}
    ) as runtime:
        assert (await run_job(runtime, "echo")).status == "failed"


async def test_a_wait_that_a_turn_leaves_behind_covers_nothing():
    left_behind = []

    async def lead(turn):
        if left_behind:
            return f"woken with {turn.mail[-1].text}"
        await turn.tools.call("thread_spawn", {"agent": "echo", "prompt": "42"})
        left_behind.append(asyncio.create_task(turn.tools.call("thread_wait")))
        await asyncio.sleep(0)

    async with teamwake.start(data_dir="state", agents={"lead": lead, "echo": echo}) as runtime:
        assert (await run_job(runtime, "lead")).text == "woken with 42"
    assert left_behind[0].exception().code == "turn_over"


async def test_more_waits_than_connections_hold_up_no_other_call():
    async with teamwake.start(data_dir="state", agents={"echo": echo}) as runtime:
        await runtime.tenant("late").hold()
        request = await (await runtime.create_thread("echo", tenant="late")).prompt("work")
        waits = [asyncio.create_task(request.outcome()) for _ in range(600)]
        assert (await run_job(runtime, "echo", "first")).text == "first"
        await runtime.tenant("late").resume()
        assert {outcome.text for outcome in await asyncio.gather(*waits)} == {"work"}


async def test_a_function_that_ignores_its_cancellation_does_not_hold_its_thread():
    has_begun, may_end = asyncio.Event(), asyncio.Event()

    async def stubborn(turn):
        has_begun.set()
        while turn.mail[-1].text == "hang" and not may_end.is_set():
            with contextlib.suppress(asyncio.CancelledError):
                await may_end.wait()
        return "done"

    async with teamwake.start(data_dir="state", agents={"stubborn": stubborn}) as runtime:
        thread = await runtime.create_thread("stubborn")
        first = await thread.prompt("hang")
        await has_begun.wait()
        await thread.interrupt()
        try:
            assert (await first.outcome()).status == "interrupted"
            assert (
                await asyncio.wait_for((await thread.prompt("work")).outcome(), 90)
            ).text == "done"
        finally:
            may_end.set()
