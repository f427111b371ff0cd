"""The example, on Anthropic's own client and a mock of its API."""

import asyncio
import os
import sys
from pathlib import Path

from aiohttp import web

EXAMPLE = Path(__file__).parents[1] / "examples/claude_team.py"


def answer(messages):
    """A lead that first mistypes a tool's argument, and a critic."""
    blocks = [block for message in messages for block in message["content"]]
    calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    assert calls == [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
    last = blocks[-1]
    if "Tabs are wider" in last.get("text", ""):
        return {"type": "text", "text": "Tabs, since they are wider."}
    if "Argue for tabs" in last.get("text", ""):
        return {"type": "text", "text": "Tabs are wider."}
    if len(calls) == 2:
        return {"type": "text", "text": "I have asked a critic."}
    assert any(block.get("is_error") for block in blocks) == bool(calls)
    spawn = {"agent": "critic", "prompt" if calls else "promt": "Argue for tabs"}
    return {"type": "tool_use", "id": f"toolu_{len(calls)}", "name": "thread_spawn", "input": spawn}


async def test_the_job_is_done_across_a_kill(fake_server):
    requests, is_due = [], asyncio.Event()

    async def model(request):
        body = await request.json()
        requests.append(body)
        if len(requests) == 2:
            is_due.set()
            await first.wait()
        usage = {"input_tokens": 10, "output_tokens": 5}
        reply = {"type": "message", "role": "assistant", "content": [answer(body["messages"])]}
        return web.json_response(reply | {"usage": usage})

    env = os.environ | {"ANTHROPIC_BASE_URL": await fake_server(model), "ANTHROPIC_API_KEY": "none"}

    def run():
        pipe = asyncio.subprocess.PIPE
        return asyncio.create_subprocess_exec(
            sys.executable, EXAMPLE, "Decide", env=env, stdout=pipe
        )

    first = await run()
    await asyncio.wait_for(is_due.wait(), 90)
    first.kill()
    await first.communicate()
    printed, _ = await asyncio.wait_for((await run()).communicate(), 90)

    assert printed == b"completed: Tabs, since they are wider.\n"
    assert requests[2]["messages"][:3] == requests[1]["messages"]
    can_spawn = ["thread_spawn" in [tool["name"] for tool in body["tools"]] for body in requests]
    assert can_spawn.count(False) == 1, "one critic has had one turn"
