import asyncio
import json
import os
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

BINARY = Path(__file__).parents[3] / "target/debug/teamwake"


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
async def fake_server():
    """Serves one handler for every route, and returns its URL."""
    servers = []

    async def serve(handler):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handler)
        servers.append(TestServer(app))
        await servers[-1].start_server()
        return str(servers[-1].make_url(""))

    yield serve
    for server in servers:
        await server.close()


async def eventually(find):
    async with asyncio.timeout(90):
        while True:
            if found := await find():
                return found
            await asyncio.sleep(0.01)


async def server_file():
    try:
        return json.loads(Path("state/server.json").read_text())
    except FileNotFoundError:
        return None


async def echo(turn):
    return turn.mail[-1].text


async def run_job(runtime, agent, text="work"):
    return await (await (await runtime.create_thread(agent)).prompt(text)).outcome()
