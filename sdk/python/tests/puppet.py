"""The conformance suite's puppet. `tests/conformance/rust_puppet.rs` lists its orders."""

import asyncio
import contextlib
import json
import os
import sys

import teamwake
from teamwake import ProviderError, Role, TeamwakeError, Usage

waiting = {}


def say(**line):
    def fields(record):
        return {name.removesuffix("_"): v for name, v in vars(record).items() if name[0] != "_"}

    print(json.dumps(line, default=fields), flush=True)


async def answer(order, work):
    try:
        say(order=order["order"], result=await work)
    except TeamwakeError as error:
        say(order=order["order"], code=error.code)


async def as_host(runtime, order):
    thread = await runtime.thread(order["thread"]) if "thread" in order else None
    match order["op"]:
        case "create_thread":
            return (await runtime.create_thread(order["agent"])).id
        case "prompt":
            return (await thread.prompt(order["text"], steer=order["steer"])).id
        case "outcome":
            return await (await runtime.request(order["request"])).outcome()
        case "info" | "interrupt" as op:
            return await getattr(thread, op)()
        case "turns" | "transcript" as op:
            return [one async for one in getattr(thread, op)()]
        case "approvals" | "questions" | "last_event" as op:
            return await getattr(runtime, op)()
        case "approve" | "cancel_timer" as op:
            return await getattr(runtime, op)(order["id"])
        case "answer":
            return await runtime.answer(order["id"], order["text"])
        case "remind":
            return await thread.remind(order["text"], order["after_s"])
        case "follow":
            async for event in runtime.events(order["after"]):
                say(event=event)
        case "close":
            await runtime.close(patience=0)


async def agent(turn):
    orders = waiting[turn.envelope.turn] = asyncio.Queue()
    given = {
        name: getattr(turn, name) for name in ["envelope", "thread", "text", "mail", "resumes"]
    }
    say(turn=given | {"tools": [tool.name for tool in turn.tools.definitions]})
    try:
        while True:
            match order := await orders.get():
                case {"op": "reply", "text": text}:
                    return text
                case {"op": "throw", "text": text}:
                    raise ValueError(text)
                case {"op": "fatal", "text": text}:
                    raise ProviderError.fatal(text)
                case {"op": "rate_limited", "text": text}:
                    raise ProviderError.rate_limited(text, retry_after=0)
            await answer(order, as_agent(turn, order))
    except asyncio.CancelledError:
        say(cancelled=turn.envelope.turn)
        raise


async def as_agent(turn, order):
    match order["op"]:
        case "tool":
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(order.get("give_up_ms", 1e9) / 1000):
                    call = turn.tools.call(order["name"], order["arguments"], key=order.get("key"))
                    return await call
            return "given up"
        case "report":
            turn.report(order["text"], usage=Usage(**order["usage"]))
        case "own_tool":
            turn.begin_tool("Read", "a.txt").complete(order["text"])
        case "append":
            await turn.journal.append(order["entry"])
        case "journal":
            return await turn.journal.read()
        case "ask_permission":
            return await turn.ask_permission(order["text"])
        case "take_steering":
            asyncio.get_running_loop().call_soon(lambda: say(listening=True))
            async for offer in turn.steering():
                offer.accept()
                return offer.mail


async def check(work):
    orders = waiting[work.thread.id] = asyncio.Queue()
    say(check=work)
    order = await orders.get()
    if order["op"] == "throw":
        raise ValueError(order["text"])
    return order["text"] if order["op"] == "refuse" else None


async def main(settings):
    functions = {"agents": {"plain": agent, "checked": agent}, "checks": {"checked": check}}
    if "urls" in settings:
        opening = teamwake.connect(settings.pop("urls"), name="puppet", **settings, **functions)
    else:
        roles, config = {"checked": Role(may_spawn=[])}, {"batch_window": "10ms"}
        opening = teamwake.start(roles=roles, config=config, **settings, **functions)
    async with opening as runtime, asyncio.TaskGroup() as tasks:
        say(ready=True)
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            order = json.loads(line)
            if "in_turn" in order:
                waiting[order["in_turn"]].put_nowait(order)
            else:
                tasks.create_task(answer(order, as_host(runtime, order)))


asyncio.run(main(json.loads(os.environ["TEAMWAKE_PUPPET"])))
