"""Servers that `connect` may meet."""

import asyncio
import json
from pathlib import Path

import pytest
from aiohttp import web
from conftest import echo, eventually, run_job, server_file

import teamwake
from teamwake import TeamwakeError

TOKEN, WORKER_TOKEN = "the-token-of-the-host", "the-token-of-workers"


@pytest.fixture
async def url():
    files = {"teamwake.toml": "agents.echo.remote = true", "host": TOKEN, "worker": WORKER_TOKEN}
    for name, text in files.items():
        Path(name).write_text(text)
    flags = ["--data=state", "--token-file=host", "--worker-token-file=worker"]
    server = await asyncio.create_subprocess_exec("teamwake", "serve", *flags)
    yield (await eventually(server_file))["url"]
    server.kill()
    await server.wait()


def posing_as(version, handler=None):
    async def answer(request):
        if request.path == "/openapi.json":
            return web.json_response({"info": {"title": "teamwake", "version": version}})
        if request.path == "/v1/events/last":
            return web.json_response({"seq": 0, "now": 0})
        return await handler(request)

    return answer


async def standby(request):
    return web.json_response({"error": {"code": "standby", "message": "ask"}}, status=503)


async def code(url, **options):
    with pytest.raises(TeamwakeError) as raised:
        await teamwake.connect(url, **{"token": TOKEN} | options)
    assert "the-token" not in str(raised.value)
    return raised.value.code


async def test_it_finds_the_leader_and_takes_tokens_as_files_have_them(url, fake_server):
    urls = [await fake_server(standby), f"{url}/"]
    tokens = {"token": f"\ufeff{TOKEN}\r\n", "worker_token": f"{WORKER_TOKEN}\n"}
    async with teamwake.connect(urls, agents={"echo": echo}, **tokens) as runtime:
        assert (await run_job(runtime, "echo")).text == "work"


async def test_wrong_settings_fail_at_once(url):
    agents = {"echo": echo}
    assert await code(url, token="the-token-of-nobody") == "unauthorized"
    assert await code(url, token="the-token\nHost: x") == "invalid_argument"
    assert await code(url.removeprefix("http://")) == "invalid_argument"
    assert await code(url, agents=agents) == "invalid_argument"
    assert await code(url, agents=agents, worker_token=TOKEN) == "forbidden"
    assert await code(url, agents={"other": echo}, worker_token=WORKER_TOKEN) == "unknown_agent"
    # Otherwise the work would pass unchecked.
    assert await code(url, checks=agents, worker_token=WORKER_TOKEN) == "unknown_agent"


async def test_a_server_that_does_not_fit_is_named(fake_server):
    async def page(request):
        return web.Response(text="<h1>Welcome</h1>")

    assert await code(await fake_server(posing_as("0.1.0"))) == "version_mismatch"
    assert await code(await fake_server(page)) == "not_teamwake"
    assert await code(await fake_server(standby), patience=0.1) == "standby"


async def test_a_call_with_no_key_is_not_repeated_once_it_may_have_arrived(fake_server):
    merges = []

    async def answer(request):
        if request.method == "GET":
            return web.json_response({"id": "th_1"})
        merges.append(request.path)
        if len(merges) > 1:
            request.transport.close()
        return await standby(request)

    url = await fake_server(posing_as("9.0.0", answer))
    async with teamwake.connect(url, token=TOKEN) as runtime:
        with pytest.raises(TeamwakeError, match="may have taken effect"):
            await (await runtime.thread("th_1")).merge()
    assert len(merges) == 2


async def test_events_of_a_later_release_are_passed_on(fake_server):
    events = [
        {"seq": 1, "at": 0, "type": "status-changed", "thread": "th_1", "status": "new", "why": 1},
        {"seq": 2, "at": 0, "type": "thread-forked", "from": "th_1"},
        {"error": {"code": "events_expired", "message": "gone"}},
    ]

    async def answer(request):
        # One event for each connection, and then half of another.
        event = events[int(request.query["after"])]
        return web.Response(text=f'data: {json.dumps(event)}\n\ndata: {{"seq"')

    url = await fake_server(posing_as("9.0.0", answer))
    async with teamwake.connect(url, token=TOKEN) as runtime:
        stream = runtime.events()
        known, unknown = await anext(stream), await anext(stream)
        with pytest.raises(TeamwakeError) as raised:
            await anext(stream)
    assert isinstance(known, teamwake.types.StatusChangedEvent) and known.status == "new"
    assert (unknown.type, unknown.from_) == ("thread-forked", "th_1")
    assert raised.value.code == "events_expired"


async def test_a_close_ends_the_waits_on_a_server_that_goes_on(url):
    async with teamwake.connect(url, token=TOKEN) as runtime:
        request = await (await runtime.create_thread("echo")).prompt("No worker has this")
        waiting = asyncio.create_task(request.outcome())
        events = runtime.events()
        while (await anext(events)).type != "worker-awaited":
            pass
        following = asyncio.ensure_future(anext(events, "ended"))
        await asyncio.sleep(0)
    with pytest.raises(TeamwakeError, match="closed"):
        await waiting
    assert await asyncio.wait_for(following, 90) == "ended"


async def test_a_close_lets_a_running_turn_finish(url):
    has_begun = asyncio.Event()

    async def slow(turn):
        has_begun.set()
        await asyncio.sleep(0.5)
        return "finished"

    tokens = {"token": TOKEN, "worker_token": WORKER_TOKEN}
    worker = await teamwake.connect(url, agents={"echo": slow}, **tokens)
    request = await (await worker.create_thread("echo")).prompt("work")
    await has_begun.wait()
    await worker.close(patience=90)
    async with teamwake.connect(url, agents={"echo": echo}, **tokens) as runtime:
        assert (await (await runtime.request(request.id)).outcome()).text == "finished"
