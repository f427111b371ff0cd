"""A team of Claude agents, whose conversations survive a crash. It reads ANTHROPIC_API_KEY.

python claude_team.py "Have one critic argue for tabs and one for spaces, then decide."
"""

import asyncio
import hashlib
import json
import sys
from typing import Any

import anthropic
from anthropic.types import ToolParam

import teamwake
from teamwake import ProviderError, Role, TeamwakeError, Turn, Usage

client = anthropic.AsyncAnthropic()


async def claude(turn: Turn) -> str:
    messages = await turn.journal.read()

    async def add(role: str, content: list[Any]) -> None:
        if content:
            messages.append({"role": role, "content": content})
            await turn.journal.append(messages[-1])

    # A crash may have come between the model's last calls and their results.
    await add("user", await run_tools(turn, messages))
    await add("user", [{"type": "text", "text": turn.text}])
    while True:
        reply = await ask_model(turn, messages)
        text = "".join(block.text for block in reply.content if block.type == "text")
        tokens = reply.usage
        turn.report(
            text,
            usage=Usage(
                input_tokens=tokens.input_tokens, output_tokens=tokens.output_tokens, cost=0
            ),
        )
        await add("assistant", [block.to_dict() for block in reply.content])
        results = await run_tools(turn, messages)
        if not results:
            return text
        await add("user", results)


async def ask_model(turn: Turn, messages: list[Any]) -> anthropic.types.Message:
    tools = [
        ToolParam(name=tool.name, description=tool.description, input_schema=tool.input_schema)
        for tool in turn.tools.definitions
    ]
    try:
        return await client.messages.create(
            model=turn.model or "claude-sonnet-4-5", max_tokens=4096, tools=tools, messages=messages
        )
    except anthropic.RateLimitError as error:
        raise ProviderError.rate_limited(error.message) from error
    except anthropic.AuthenticationError as error:
        raise ProviderError.fatal(error.message) from error


async def run_tools(turn: Turn, messages: list[Any]) -> list[Any]:
    """The results of the calls in the last message. With its key, none has its effect twice."""
    results = []
    for call in messages[-1]["content"] if messages else []:
        if call["type"] == "tool_use":
            result = {"type": "tool_result", "tool_use_id": call["id"]}
            try:
                value = await turn.tools.call(call["name"], call["input"], key=call["id"])
                results.append(result | {"content": json.dumps(value)})
            except TeamwakeError as error:
                results.append(result | {"content": error.message, "is_error": True})
    return results


async def main(job: str) -> None:
    roles = {
        # Nobody here would answer a question.
        "lead": Role(deny_tools=["host_ask"]),
        "critic": Role(based_on="lead", description="Argues one side", may_spawn=[]),
    }
    async with (
        client,
        teamwake.start(data_dir="state", agents={"lead": claude}, roles=roles) as runtime,
    ):
        # With these keys, a second run after a crash finds the same job, and it goes on.
        key = hashlib.sha256(job.encode()).hexdigest()
        lead = await runtime.create_thread("lead", key=key)
        outcome = await (await lead.prompt(job, key=key)).outcome()
        print(f"{outcome.status}: {outcome.text}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
