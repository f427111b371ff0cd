"""The server that `start` runs."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import echo, eventually, run_job, server_file

import teamwake
from teamwake import Role, TeamwakeError


async def refusal(**options):
    with pytest.raises(TeamwakeError) as raised:
        await teamwake.start(**{"data_dir": "state", "agents": {"echo": echo}} | options)
    return f"{raised.value.code}: {raised.value}"


def script(text):
    Path("fake").write_text(f"#!/bin/sh\n{text}\n")
    Path("fake").chmod(0o755)
    return "./fake"


def test_its_version_is_the_binarys():
    printed = subprocess.check_output(["teamwake", "--version"], text=True)
    assert printed == f"teamwake {teamwake.__version__}\n"


async def test_a_binary_that_does_not_fit_is_named(monkeypatch):
    old = await refusal(binary=script("echo teamwake 0.1.0"))
    assert old.startswith("version_mismatch: ./fake is teamwake 0.1.0, and this SDK needs")
    assert (await refusal(binary=script("echo git 2.47"))).startswith("not_teamwake")
    later = script('[ "$1" = --version ] && echo teamwake 0.10.0 || exec teamwake "$@"')
    async with teamwake.start(data_dir="state", agents={"echo": echo}, binary=later) as runtime:
        assert (await run_job(runtime, "echo")).text == "work"
    monkeypatch.setenv("PATH", "")
    assert (await refusal()).startswith("binary_missing: no program `teamwake` is on PATH")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"config": {"max_atempts": 2}}, "the nearest known one is `max_attempts`"),
        ({"config": "missing.toml"}, "cannot read missing.toml"),
        ({"roles": {"echo": Role(may_spawn=["nobody"])}}, "nobody"),
        ({"checks": {"ehco": echo}}, "ehco"),
        ({"agents": {"my agent": echo}}, "my agent"),
        ({"agents": {"echo": "text"}}, "needs an async function"),
    ],
)
async def test_bad_settings_are_refused_with_their_cause(options, cause):
    assert cause in await refusal(**options)


async def test_a_directory_has_one_server():
    async with teamwake.start(data_dir="state", agents={"echo": echo}) as runtime:
        assert f"in use by process {(await server_file())['pid']}" in await refusal()
        assert (await run_job(runtime, "echo")).text == "work"
    assert await server_file() is None
    with pytest.raises(TeamwakeError) as raised:
        await runtime.agents()
    assert raised.value.code == "closed"


async def test_a_config_file_can_give_a_function_its_role():
    config = Path("teamwake.toml")
    config.write_text("[agents.echo]\ninstructions = 'Be brief.'")

    async def tell(turn):
        return turn.text

    async with teamwake.start(data_dir="state", agents={"echo": tell}, config=config) as runtime:
        assert "Be brief." in (await run_job(runtime, "echo")).text


async def test_a_server_that_keeps_ending_is_given_up():
    binary = script('[ -e broken ] && echo "error: no disk" >&2 && exit 1; exec teamwake "$@"')
    async with teamwake.start(data_dir="state", agents={"echo": echo}, binary=binary) as runtime:
        Path("broken").touch()
        os.kill((await server_file())["pid"], signal.SIGKILL)
        with pytest.raises(TeamwakeError, match="no disk") as raised:
            await anext(runtime.events(after=1000))
        assert raised.value.code == "server_failed"


async def test_the_server_ends_with_its_parent_although_a_fork_lives_on():
    program = """
import asyncio, os, sys, teamwake
async def main():
    await teamwake.start(data_dir="state", agents={"a": main})
    if os.fork() == 0:
        os.read(0, 1)
    os._exit(0)
asyncio.run(main())
"""
    read_end, write_end = os.pipe()
    with open(write_end, "wb"), open(read_end, "rb") as stdin:
        parent = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdin=stdin)
        assert await parent.wait() == 0

        async def has_ended():
            return await server_file() is None

        assert await eventually(has_ended)


async def test_a_function_may_block_the_loop_for_longer_than_the_usual_lease_allows():
    async def blocking(turn):
        time.sleep(7)  # noqa: ASYNC251
        await turn.journal.append("done")
        return str(turn.envelope.attempt)

    async with teamwake.start(data_dir="state", agents={"blocking": blocking}) as runtime:
        assert (await run_job(runtime, "blocking")).text == "1"


async def test_close_lets_a_running_turn_finish():
    has_begun = asyncio.Event()

    async def slow(turn):
        has_begun.set()
        await asyncio.sleep(0.5)
        return "finished"

    runtime = await teamwake.start(data_dir="state", agents={"slow": slow})
    request = await (await runtime.create_thread("slow")).prompt("work")
    await has_begun.wait()
    await runtime.close(patience=90)
    async with teamwake.start(data_dir="state", agents={"slow": echo}) as runtime:
        assert (await (await runtime.request(request.id)).outcome()).text == "finished"


async def test_a_command_with_no_server_lets_no_work_past_the_programs_check():
    Path("teamwake.toml").write_text("[agents.waiter]\ninstructions = 'Wait.'")

    async def waiter(turn):
        await turn.tools.call("thread_remind", {"text": "Look", "after_s": 9000})
        return "done"

    async def refuse(work):
        return "It is not."

    def start():
        functions = {"agents": {"waiter": waiter}, "checks": {"waiter": refuse}}
        return teamwake.start(data_dir="state", config="teamwake.toml", **functions)

    async with start() as runtime:
        thread = await runtime.create_thread("waiter")
        request = await thread.prompt("work")
        [timer] = await eventually(thread.timers)
    cancel = ["teamwake", "cancel-timer", timer.id, "--data=state"]
    assert await (await asyncio.create_subprocess_exec(*cancel)).wait() == 0

    async with start() as runtime:
        async for event in runtime.events():
            assert event.type != "requests-ended"
            if event.type == "work-checked":
                break
        assert await (await runtime.request(request.id)).try_outcome() is None
