"""The records of the HTTP API, generated from its OpenAPI document by `.ci/types --write`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Status: TypeAlias = Literal[
    "idle",
    "starting",
    "working",
    "waiting",
    "blocked",
    "checking",
    "paused",
    "parked",
    "stopping",
    "stopped",
]
"""
What a thread is doing. Only `Stopped` is terminal.

- `idle`: It has nothing to do.
- `starting`: It has a waking item and waits for the batch window, a retry, a worker, a slot or its session.
- `working`: A turn is running.
- `waiting`: Its turn is over, and it waits for a child, its team, a teammate's answer or a reminder.
- `blocked`: It waits for the host to answer an approval or a question.
- `checking`: Its work is over, and its check has yet to pass it.
- `paused`: The host has paused or suspended it.
- `parked`: It ran out of attempts or of budget. A new request or `resume` lets it try again.
- `stopping`: It was told to stop and is finishing its last turn.
- `stopped`: It will never run again.
"""


ParkReason: TypeAlias = Literal["failures", "budget"]
"""
Why a thread is parked.

- `failures`: Its turns, its session or its actor kept failing. Its requests have ended as failed.
- `budget`: Its tree's budget is used up. Its requests stay open.
"""


Timestamp: TypeAlias = int
"""A point in time, in milliseconds since the Unix epoch."""


TenantHold: TypeAlias = Literal["host", "budget"]
"""
Why no turn of a tenant starts.

- `host`: The host holds it.
- `budget`: Its budget is used up.
"""


@dataclass(frozen=True, kw_only=True)
class Worktree:
    """A member's own checkout."""

    path: str
    """Its top directory."""
    branch: str
    """Its branch."""
    base: str
    """
    The commit that it started from: its lead's HEAD, or one on top of that with the lead's
    uncommitted changes.
    """
    git_dir: str
    """The git directory that it shares with the rest of the repository."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The files in which a member's work differs from its lead's directory."""

    files: list[str]
    """The first 50 of them, from the top of the repository."""
    more: int
    """How many more there are."""
    path: str | None
    """The worktree, or none if only the branch is left."""
    doubt: str | None
    """Why there may be others, if the worktree could not be inspected."""


@dataclass(frozen=True, kw_only=True)
class Kept:
    """A member's work that cleanup did not delete."""

    member: str
    """The member's name."""
    branch: str
    """Its branch."""
    path: str | None
    """Its worktree, if that is kept too."""
    reason: str
    """Why."""


@dataclass(frozen=True, kw_only=True)
class Budget:
    """
    The most that a whole tree may spend. It is checked before each turn. When reported tokens or
    cost reach it, running turns have a second to end, and are then stopped.
    """

    turns: int | None = None
    """Turns, retries included."""
    tokens: int | None = None
    """Tokens, read and written."""
    cost: float | None = None
    """US dollars, as far as providers report a cost."""


@dataclass(frozen=True, kw_only=True)
class Spent:
    """What some threads have used between them."""

    turns: int
    """Turns, retries included."""
    input_tokens: int
    """Tokens that it read."""
    output_tokens: int
    """Tokens that it wrote."""
    cost: float
    """The price in US dollars, or zero if the provider does not know it."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a model used."""

    input_tokens: int
    """Tokens that it read."""
    output_tokens: int
    """Tokens that it wrote."""
    cost: float
    """The price in US dollars, or zero if the provider does not know it."""


@dataclass(frozen=True, kw_only=True)
class Cause:
    """Why a call did not take effect."""

    code: str
    """A stable name, such as `unknown_thread`."""
    message: str
    """The cause in words for a person. The wording may change."""


@dataclass(frozen=True, kw_only=True)
class Activity:
    """What a thread has been doing."""

    status: Status
    """What it is doing now."""
    last_active: Timestamp | None
    """When a turn of it last started, reported progress, called a tool or ended."""
    recent: list[str]
    """The last that it has said and done, oldest first. Long entries are cut and marked."""
    earlier: int | None
    """The `before` for the page of what came earlier, if there is one."""


ItemKind: TypeAlias = Literal[
    "prompt",
    "request",
    "message",
    "child-completed",
    "child-failed",
    "child-interrupted",
    "child-needs-attention",
    "task-ready",
    "notice",
    "reminder",
    "check-failed",
    "answer",
    "question-declined",
    "question-expired",
]
"""
What an item is.

- `prompt`: A request from the host.
- `request`: A request from the thread's parent.
- `message`: A message that asks for no outcome.
- `child-completed`: A child's successful outcome.
- `child-failed`: A child's outcome after it ran out of attempts or of time.
- `child-interrupted`: A child's outcome after it was interrupted or stopped.
- `child-needs-attention`: A child cannot go on without help.
- `task-ready`: A task assigned to this thread can be claimed.
- `notice`: News from the runtime itself.
- `reminder`: A reminder whose time has come.
- `check-failed`: What a check said when it refused the thread's work.
- `answer`: The host's answer to a question.
- `question-declined`: The host will not answer a question. The text is its reason.
- `question-expired`: Nobody has answered a question in time.
"""


Sender: TypeAlias = str
"""A thread id, `host` or `runtime`."""


OutcomeStatus: TypeAlias = Literal["completed", "failed", "interrupted"]
"""
How requests ended.

- `completed`: The agent replied.
- `failed`: The provider failed for good, or a check kept refusing the work.
- `interrupted`: The work was interrupted, paused or stopped.
"""


TaskStatus: TypeAlias = Literal["pending", "blocked", "in_progress", "completed", "cancelled"]
"""
Where a task is in its life.

- `pending`: It can be claimed.
- `blocked`: It depends on tasks that have not ended.
- `in_progress`: It is claimed.
- `completed`: It is done.
- `cancelled`: It will not be done.
"""


@dataclass(frozen=True, kw_only=True)
class Question:
    """A question that an agent has asked with `host_ask`."""

    id: str
    """What to answer."""
    thread: str
    """The thread that asked."""
    text: str
    """The question. It is the agent's text."""
    options: list[str]
    """Answers that the agent suggests. Any other text is an answer too."""
    asked_at: Timestamp
    """When it was asked."""
    expires_at: Timestamp | None
    """When the agent is told that nobody has answered, if ever."""


DropReason: TypeAlias = Literal[
    "team-archived", "thread-stopped", "thread-parked", "withdrawn", "inbox-full"
]
"""
Why an item will never reach a turn.

- `team-archived`: Its team was cleaned up.
- `thread-stopped`: Its recipient was stopped.
- `thread-parked`: It is a request or a question that failed because its recipient could not start a turn.
- `withdrawn`: What it announced stopped being true, or it is a request that was interrupted unread.
- `inbox-full`: It was the oldest quiet item of an inbox that had too many.
"""


@dataclass(frozen=True, kw_only=True)
class Journal:
    """What a thread's provider has stored of its conversation."""

    entries: list[Any]
    """Oldest first, in a form of the provider's own."""


Route: TypeAlias = Literal["queued", "steered"]
"""
How an item reaches its recipient.

- `queued`: It is in the inbox, for a later turn.
- `steered`: The running turn has taken it.
"""


@dataclass(frozen=True, kw_only=True)
class Spawned:
    """A new child or member."""

    worktree: Worktree | None
    """Its own checkout, or null if it shares its parent's directory."""
    thread: str
    """Its thread."""
    request: str
    """The request that it starts with."""


TeamStatus: TypeAlias = Literal["active", "closing", "archived"]
"""
Where a team is in its life.

- `active`: It takes work.
- `closing`: Cleanup has begun.
- `archived`: Cleanup has ended. Its mail and its board can still be read.
"""


@dataclass(frozen=True, kw_only=True)
class Done:
    """The answer of a route that has nothing to tell but its success."""


@dataclass(frozen=True, kw_only=True)
class Stopping:
    """A thread that was told to stop."""

    status: Status
    """`stopping` while its last turn runs, else `stopped`."""


@dataclass(frozen=True, kw_only=True)
class ItemState:
    """What has become of an item. The last three states are final."""

    state: Literal["pending", "in-turn", "delivered", "covered", "dropped"]
    """
    - `pending`: It waits in the inbox.
    - `in-turn`: A running turn has it.
    - `delivered`: A turn started with it, or was steered with it.
    - `covered`: A turn read it through a tool, so it needed no wake.
    - `dropped`: No turn will get it.
    """
    turn: str | None = None
    """Present if `state` is `in-turn` or `delivered` or `covered`."""
    reason: DropReason | None = None
    """Present if `state` is `dropped`."""


@dataclass(frozen=True, kw_only=True)
class Member:
    """One line of a team's roster."""

    name: str
    """Its name in the team."""
    thread: str
    """Its thread."""
    status: Status
    """What it is doing."""
    at_work: bool
    """Whether it has work that keeps its lead's requests open."""


@dataclass(frozen=True, kw_only=True)
class Sent:
    """A message that is in its recipient's inbox."""

    item: str
    """Its item."""
    request: str | None
    """The same id, if the message is a request."""
    delivery: Route
    """How the item reaches the recipient."""
    last_active: Timestamp | None
    """When the recipient last showed a sign of life, if it has ever run."""
    silent_s: int | None
    """How many seconds before the send that was."""


@dataclass(frozen=True, kw_only=True)
class Recipients:
    """Who a broadcast went to."""

    recipients: list[str]
    """Their names."""


Priority: TypeAlias = Literal["high", "medium", "low"]
"""
Which ready task is claimed first.

- `high`: Before the others.
- `medium`: The default.
- `low`: After the others.
"""


@dataclass(frozen=True, kw_only=True)
class Ready:
    """What the end of a task has made ready."""

    ready: list[str]
    """The tasks that no longer wait for anything."""


@dataclass(frozen=True, kw_only=True)
class Discarded:
    """A member's uncommitted work that cleanup removed, as it was told to."""

    member: str
    """The member's name."""
    saved_as: str
    """
    The git ref that has it until the team is purged. `git restore --source REF -- FILE` gets a
    file back.
    """
    files: list[str]
    """The first 50 of its files, from the top of the repository."""
    more: int
    """How many more the ref has."""
    unsaved: int
    """How many files that git ignores were too large or too many to be saved."""


ToolStatus: TypeAlias = Literal["running", "completed", "failed", "unfinished", "reported"]
"""
How far a call of a tool has got.

- `running`: It has begun, and its turn still runs.
- `completed`: It returned its result.
- `failed`: It failed, or was refused.
- `unfinished`: It was given up, or its turn ended first.
- `reported`: The provider gave its title, and says nothing of how it went.
"""


TurnStatus: TypeAlias = Literal["completed", "failed", "cancelled", "crashed"]
"""
How a turn ended.

- `completed`: The agent replied.
- `failed`: The provider returned an error or panicked.
- `cancelled`: The runtime cancelled it.
- `crashed`: Its actor or its process died.
"""


@dataclass(frozen=True, kw_only=True)
class Skipped:
    """Something in a member's worktree that a merge did not bring."""

    path: str
    """Its path, from the top of the repository."""
    reason: str
    """Why."""


Initiator: TypeAlias = Literal["host", "agent", "system"]
"""
On whose behalf a turn runs.

- `host`: It has a host prompt.
- `agent`: It has a request or a message, and no host prompt.
- `system`: It has only outcomes and notices.
"""


@dataclass(frozen=True, kw_only=True)
class TurnEnd:
    """The record of a turn's end."""

    status: TurnStatus
    """How it ended."""
    confirmed: bool
    """
    Whether the provider said that the turn was over. If not, the agent may have gone on
    acting until its session was closed.
    """
    text: str
    """The agent's reply, or the cause if it did not complete."""
    steered: list[str]
    """The items that it was steered with."""
    usage: Usage
    """What it used."""
    at: Timestamp
    """When it ended."""


@dataclass(frozen=True, kw_only=True)
class Fate:
    """What has become of an item, and why."""

    explanation: str
    """The same with its reason, in sentences for a person. The wording may change."""
    state: Literal["pending", "in-turn", "delivered", "covered", "dropped"]
    """
    - `pending`: It waits in the inbox.
    - `in-turn`: A running turn has it.
    - `delivered`: A turn started with it, or was steered with it.
    - `covered`: A turn read it through a tool, so it needed no wake.
    - `dropped`: No turn will get it.
    """
    turn: str | None = None
    """Present if `state` is `in-turn` or `delivered` or `covered`."""
    reason: DropReason | None = None
    """Present if `state` is `dropped`."""


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What a new thread gets if it names none."""

    agent: str | None
    """Its agent. If this is null, a new thread must name one."""
    cwd: str | None
    """The directory that its agent works in."""


@dataclass(frozen=True, kw_only=True)
class Retried:
    """A request that was asked for again."""

    request: str
    """The new request."""


@dataclass(frozen=True, kw_only=True)
class BudgetBound:
    """
    The part of a [`Budget`] that has run out, with the most that it allowed.

    In JSON it is an object such as `{"turns": 200}`. In Rust it displays as `200 turns`,
    `50000 tokens` or `$2.5`, and parses back from that.
    """

    turns: int | None = None
    """Turns, retries included."""
    tokens: int | None = None
    """Tokens, read and written."""
    cost: float | None = None
    """US dollars."""


@dataclass(frozen=True, kw_only=True)
class Merged:
    """A member's work, now in the lead's directory."""

    files: list[str]
    """The files that changed, from the top of the repository."""
    skipped: list[Skipped]
    """What the member's worktree has that was not brought."""


@dataclass(frozen=True, kw_only=True)
class Purged:
    """What a purge deleted or, in a dry run, would delete."""

    threads: list[str]
    """The threads, each with its items, turns and outcomes."""
    teams: list[str]
    """The teams, each with its board and its mail."""
    kept: list[Kept]
    """Work that is left in git. A dry run does not look, and lists none."""


ActionKind: TypeAlias = Literal["read", "edit", "delete", "command", "fetch", "other"]
"""
What sort of thing an action is, as far as its agent says.

- `read`: It reads or searches files.
- `edit`: It writes, changes or moves files.
- `delete`: It deletes files.
- `command`: It runs a command.
- `fetch`: It gets something from the network.
- `other`: Anything else, such as a tool of an MCP server.
"""


@dataclass(frozen=True, kw_only=True)
class Questions:
    """The questions that wait for a person."""

    questions: list[Question]
    """Oldest first."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """When a prompt recurs. It has either `every_s` or `cron`."""

    every_s: float | None = None
    """The seconds from one time to the next, and until the first. At least 1."""
    cron: str | None = None
    """
    A cron expression: perhaps the second, and then minute, hour, day of the month, month and day
    of the week.
    """
    time_zone: str | None = None
    """The zone of `cron`, such as `Europe/Oslo`. The default is UTC."""


Permissions: TypeAlias = Literal["deny", "ask", "allow"]
"""
The answer to an agent that asks before it acts, from the narrowest to the widest. It binds
an agent only as far as the agent asks.

- `deny`: Refuse.
- `ask`: Block until the host answers. This is the default.
- `allow`: Agree.
"""


@dataclass(frozen=True, kw_only=True)
class Quota:
    """What all the trees of one tenant may use between them."""

    budget: Budget | None = field(
        default_factory=lambda: Budget(turns=None, tokens=None, cost=None)
    )
    """The most that they may ever spend. Each tree's own budget applies too."""
    concurrent_turns: int | None = None
    """The most turns at once."""


WorkerStatus: TypeAlias = Literal["connected", "reconnecting", "draining", "lost"]
"""
How a worker stands with its coordinator.

- `connected`: It takes turns.
- `reconnecting`: Its connection has broken. Its turns go on if it is back before its lease lapses.
- `draining`: It finishes its turns, takes no more, and then leaves.
- `lost`: Its lease has lapsed, or it has gone. Its threads wait one more lease for it.
"""


@dataclass(frozen=True, kw_only=True)
class Checked:
    """What a check of the store found."""

    problems: list[str]
    """Empty if the store is sound."""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Something that a running turn reports."""

    text: str | None = None
    """
    More of what the agent is saying. In an event, a mark stands for whatever is over the
    bounds of a [transcript](crate::Thread::transcript).
    """
    tool: str | None = None
    """The agent uses a tool of its own, such as an editor or a shell. The value is a title."""
    usage: Usage | None = None
    """Usage to add to the turn's total."""


Verdict: TypeAlias = Literal["allowed", "denied", "expired", "withdrawn"]
"""
How an approval ended.

- `allowed`: The host agreed.
- `denied`: The host refused.
- `expired`: Nobody answered in time, which counts as a refusal.
- `withdrawn`: The turn that asked is over.
"""


QuestionEnd: TypeAlias = Literal["answered", "declined", "expired", "withdrawn"]
"""
How a question ended.

- `answered`: The host answered it.
- `declined`: The host refused to answer it.
- `expired`: Nobody answered in time. That is no refusal, and the agent is told so.
- `withdrawn`: The work that asked has been stopped or interrupted, or has failed.
"""


@dataclass(frozen=True, kw_only=True)
class Health:
    """The answer of a server that is healthy. One that is not answers with an error."""

    status: str
    """Always `ok`."""


@dataclass(frozen=True, kw_only=True)
class Last:
    """The number of the latest event, and the server's time."""

    seq: int
    """Follow the events after this one to get only new ones."""
    now: int
    """In milliseconds since the Unix epoch."""


@dataclass(frozen=True, kw_only=True)
class ToolDefinition:
    """A tool as a model client needs it."""

    name: str
    """The name that a model calls it by."""
    description: str
    """What it does, written for a model."""
    input_schema: dict[str, Any]
    """The JSON Schema of its arguments. It has no `$ref` or union, which some models reject."""


@dataclass(frozen=True, kw_only=True)
class ThreadContext:
    """Who a thread is. None of it changes, apart from `cwd` when it moves to another worker."""

    id: str
    """The thread."""
    name: str | None
    """Its name."""
    agent: str
    """The agent that it runs on."""
    team: str | None
    """The name of the team that it is a member of."""
    root: str
    """The top of its tree, which may be the thread itself."""
    tenant: str | None
    """The tenant of its tree."""
    cwd: str | None
    """The directory that its agent works in."""
    branch: str | None
    """The branch of its worktree, if it has one."""
    metadata: dict[str, str]
    """The host's own labels on it."""
    root_metadata: dict[str, str]
    """The host's labels on its root."""


@dataclass(frozen=True, kw_only=True)
class NewThread:
    """A thread to create, with no parent."""

    budget: Budget | None = None
    """The budget of its tree."""
    tenant: str | None = None
    """The tenant of its tree."""
    name: str | None = None
    """Its name."""
    agent: str | None = None
    """The default is the parent's agent, or else the server's default one."""
    model: str | None = None
    """The model that it uses."""
    mode: str | None = None
    """The mode that it uses."""
    cwd: str | None = None
    """The directory that the agent works in."""
    metadata: dict[str, str] | None = field(default_factory=dict)
    """Your own labels."""
    key: str | None = None
    """An idempotency key: a repeated call returns what the first one made."""


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """Work to ask a thread for."""

    text: str
    """What to do."""
    steer: bool | None = False
    """Whether to offer it to the running turn."""
    reply_schema: Any | None = None
    """A JSON Schema that the reply must fit. The outcome then has the reply as its `value`."""
    key: str | None = None
    """An idempotency key: a repeated call returns the first one's request."""


@dataclass(frozen=True, kw_only=True)
class NewChild:
    """A child to spawn."""

    prompt: str
    """Its first request."""
    reply_schema: Any | None = None
    """A JSON Schema that the reply must fit. The outcome then has the reply as its `value`."""
    name: str | None = None
    """Its name."""
    agent: str | None = None
    """The default is the parent's agent, or else the server's default one."""
    model: str | None = None
    """The model that it uses."""
    mode: str | None = None
    """The mode that it uses."""
    cwd: str | None = None
    """The directory that the agent works in."""
    metadata: dict[str, str] | None = field(default_factory=dict)
    """Your own labels."""
    key: str | None = None
    """An idempotency key: a repeated call returns what the first one made."""


@dataclass(frozen=True, kw_only=True)
class NewTeam:
    """A team to create."""

    name: str
    """Its name."""
    metadata: dict[str, str] | None = field(default_factory=dict)
    """Your own labels."""
    key: str | None = None
    """An idempotency key: a repeated call returns the first one's team."""


@dataclass(frozen=True, kw_only=True)
class Reach:
    """How far a pause, suspend, resume or interrupt reaches."""

    tree: bool | None = False
    """Whether it applies to the thread's descendants too."""
    key: str | None = None
    """An idempotency key: a repeated call does nothing, and answers as the first one did."""


@dataclass(frozen=True, kw_only=True)
class Force:
    """How to stop a thread or a member."""

    force: bool | None = False
    """Whether to cancel running turns now."""


@dataclass(frozen=True, kw_only=True)
class Cover:
    """An outcome that a turn has used, so that it need not wake the thread."""

    item: str
    """The outcome's item."""
    turn: str
    """This thread's running turn, or a completed one."""


@dataclass(frozen=True, kw_only=True)
class Setting:
    """A thread's new model or mode."""

    value: str | None = None
    """Null means the agent's default."""


@dataclass(frozen=True, kw_only=True)
class NewMember:
    """A member to spawn."""

    name: str
    """Its name in the team."""
    prompt: str
    """Its first request."""
    claim_task: str | None = None
    """A ready task to claim for it."""
    worktree: bool | None = None
    """Whether it gets a git worktree, if the lead is in a repository. The default is true."""
    plan_approval: bool | None = None
    """Whether it must have a plan approved before it changes anything."""
    reply_schema: Any | None = None
    """A JSON Schema that the reply must fit. The outcome then has the reply as its `value`."""
    agent: str | None = None
    """The default is the parent's agent, or else the server's default one."""
    model: str | None = None
    """The model that it uses."""
    mode: str | None = None
    """The mode that it uses."""
    cwd: str | None = None
    """The directory that the agent works in."""
    metadata: dict[str, str] | None = field(default_factory=dict)
    """Your own labels."""
    key: str | None = None
    """An idempotency key: a repeated call returns what the first one made."""


@dataclass(frozen=True, kw_only=True)
class Message:
    """A message from the host to one member, or to the lead."""

    to: str
    """A member's name, or `lead`."""
    text: str
    """The message."""
    wake: bool | None = None
    """If false, it starts no turn and is no request."""
    steer: bool | None = False
    """Whether to offer it to the recipient's running turn."""
    approve: bool | None = None
    """True approves the member's plan, and false rejects it."""
    key: str | None = None
    """An idempotency key: a repeated call returns the first one's item."""


@dataclass(frozen=True, kw_only=True)
class Broadcast:
    """A message from the host to the lead and every member."""

    text: str
    """The message."""
    wake: bool | None = None
    """If false, it starts no turn."""
    key: str | None = None
    """An idempotency key: a repeated call sends nothing."""


@dataclass(frozen=True, kw_only=True)
class NewTask:
    """A task to add to a board."""

    content: str
    """What is to be done, in enough detail for somebody else to do it."""
    priority: Priority | None = None
    """Which ready task is claimed first. Default: medium."""
    depends_on: list[str] | None = None
    """Tasks that must end first: ids from the board, or keys in this call."""
    assignee: str | None = None
    """The only member who may claim it, woken when it is ready."""
    key: str | None = None
    """A label for `depends_on` in this call."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A task to claim for a member."""

    member: str
    """A member's name, or `lead`."""
    task_id: str | None = None
    """The default is the next ready task."""
    key: str | None = None
    """An idempotency key: a repeated call does nothing, and answers as the first one did."""


@dataclass(frozen=True, kw_only=True)
class Completion:
    """What to complete a task with."""

    result: str | None = None
    """What came of it, for the tasks that depend on it."""
    key: str | None = None
    """An idempotency key: a repeated call does nothing, and answers as the first one did."""


@dataclass(frozen=True, kw_only=True)
class Keyed:
    """The input of a route that takes only a key."""

    key: str | None = None
    """An idempotency key: a repeated call does nothing, and answers as the first one did."""


@dataclass(frozen=True, kw_only=True)
class TaskUpdate:
    """Who is to have a task. Set either `assignee` or `release`."""

    assignee: str | None = None
    """The member to give it to, or `lead`."""
    release: bool | None = False
    """Whether to let anybody claim it instead."""
    key: str | None = None
    """An idempotency key: a repeated call does nothing, and answers as the first one did."""


@dataclass(frozen=True, kw_only=True)
class Nothing:
    """The input of a route that takes none."""


@dataclass(frozen=True, kw_only=True)
class Cleanup:
    """How to clean a team up."""

    force: bool | None = False
    """Whether to cancel running turns now."""
    acknowledge_uncommitted: bool | None = False
    """Whether to remove worktrees whose changes are neither committed nor merged."""


@dataclass(frozen=True, kw_only=True)
class Retry:
    """How to ask again for a request."""

    key: str | None = None
    """An idempotency key: a repeated call returns the first one's request."""


@dataclass(frozen=True, kw_only=True)
class DryRun:
    """How to purge a tree or a team."""

    dry_run: bool | None = False
    """Whether only to say what would be deleted."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A person's answer to a question."""

    text: str
    """One of its options, or any other text."""
    key: str | None = None
    """An idempotency key: a repeated call does nothing, and answers as the first one did."""


@dataclass(frozen=True, kw_only=True)
class Decline:
    """A refusal to answer a question."""

    reason: str | None = None
    """What the agent is told."""
    key: str | None = None
    """An idempotency key: a repeated call does nothing, and answers as the first one did."""


@dataclass(frozen=True, kw_only=True)
class NewTimer:
    """A timer to set. It has either `after_s` or `schedule`."""

    text: str
    """The text of the reminder or of the prompts."""
    after_s: float | None = None
    """For a reminder: in how many seconds it comes."""
    schedule: Schedule | None = None
    """For a prompt: when it recurs."""
    key: str | None = None
    """An idempotency key: a repeated call returns the first one's timer."""


@dataclass(frozen=True, kw_only=True)
class SaidEntry:
    """The agent said this. A long text goes on in the next entry, with nothing between the two."""

    type: Literal["said"]
    text: str
    seq: int
    """Its place in the thread's transcript. The numbers rise, with gaps."""
    turn: str
    """The turn that it belongs to."""
    at: Timestamp
    """When it began."""
    open: bool
    """
    Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    read on after the last entry that comes before every open one.
    """


@dataclass(frozen=True, kw_only=True)
class DeniedEntry:
    """The agent was refused permission for the action with this title."""

    type: Literal["denied"]
    title: str
    cause: str
    seq: int
    """Its place in the thread's transcript. The numbers rise, with gaps."""
    turn: str
    """The turn that it belongs to."""
    at: Timestamp
    """When it began."""
    open: bool
    """
    Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    read on after the last entry that comes before every open one.
    """


@dataclass(frozen=True, kw_only=True)
class TurnEndedEntry:
    """The turn ended. `cause` says why, unless it completed."""

    type: Literal["turn-ended"]
    status: TurnStatus
    cause: str | None
    seq: int
    """Its place in the thread's transcript. The numbers rise, with gaps."""
    turn: str
    """The turn that it belongs to."""
    at: Timestamp
    """When it began."""
    open: bool
    """
    Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    read on after the last entry that comes before every open one.
    """


@dataclass(frozen=True, kw_only=True)
class SaidAfterTurnEntry:
    """The agent said this when its turn had ended."""

    type: Literal["said-after-turn"]
    text: str
    seq: int
    """Its place in the thread's transcript. The numbers rise, with gaps."""
    turn: str
    """The turn that it belongs to."""
    at: Timestamp
    """When it began."""
    open: bool
    """
    Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    read on after the last entry that comes before every open one.
    """


@dataclass(frozen=True, kw_only=True)
class CutEntry:
    """This many reports, of this many bytes, were over the turn's bounds and are not stored."""

    type: Literal["cut"]
    reports: int
    bytes: int
    seq: int
    """Its place in the thread's transcript. The numbers rise, with gaps."""
    turn: str
    """The turn that it belongs to."""
    at: Timestamp
    """When it began."""
    open: bool
    """
    Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    read on after the last entry that comes before every open one.
    """


@dataclass(frozen=True, kw_only=True)
class ExpiredEntry:
    """
    The thread's first `turns` turns have outlived the retention period. `at` is when the
    thread was created.
    """

    type: Literal["expired"]
    turns: int
    seq: int
    """Its place in the thread's transcript. The numbers rise, with gaps."""
    turn: str
    """The turn that it belongs to."""
    at: Timestamp
    """When it began."""
    open: bool
    """
    Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    read on after the last entry that comes before every open one.
    """


@dataclass(frozen=True, kw_only=True)
class ThreadCreatedEvent:
    """A thread was created or spawned."""

    type: Literal["thread-created"]
    thread: str
    name: str | None
    agent: str
    parent: str | None
    team: str | None
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class StatusChangedEvent:
    """A thread's status changed."""

    type: Literal["status-changed"]
    thread: str
    status: Status
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class SettingsChangedEvent:
    """The host set a thread's model, mode or budget."""

    type: Literal["settings-changed"]
    thread: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ItemAdmittedEvent:
    """An inbox admitted an item."""

    type: Literal["item-admitted"]
    item: str
    kind: ItemKind
    from_: Sender
    wakes: bool
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ItemsSettledEvent:
    """Items of one inbox reached a final state."""

    type: Literal["items-settled"]
    items: list[str]
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""
    state: Literal["pending", "in-turn", "delivered", "covered", "dropped"]
    """
    - `pending`: It waits in the inbox.
    - `in-turn`: A running turn has it.
    - `delivered`: A turn started with it, or was steered with it.
    - `covered`: A turn read it through a tool, so it needed no wake.
    - `dropped`: No turn will get it.
    """
    turn: str | None = None
    """Present if `state` is `in-turn` or `delivered` or `covered`."""
    reason: DropReason | None = None
    """Present if `state` is `dropped`."""


@dataclass(frozen=True, kw_only=True)
class TurnStartedEvent:
    """A turn started."""

    type: Literal["turn-started"]
    turn: str
    attempt: int
    initiator: Initiator
    items: list[str]
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ProgressEvent:
    """A running turn reported something."""

    type: Literal["progress"]
    turn: str
    progress: Progress
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TurnEndedEvent:
    """A turn ended. `cause` says why, unless it completed."""

    type: Literal["turn-ended"]
    turn: str
    status: TurnStatus
    confirmed: bool
    cause: str | None
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TurnStalledEvent:
    """A running turn has been silent for too long."""

    type: Literal["turn-stalled"]
    turn: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ItemsSteeredEvent:
    """A running turn took items."""

    type: Literal["items-steered"]
    turn: str
    items: list[str]
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ItemsReadEvent:
    """A running turn read items through a tool. They are covered if it completes."""

    type: Literal["items-read"]
    turn: str
    items: list[str]
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ApprovalEndedEvent:
    """An approval no longer waits."""

    type: Literal["approval-ended"]
    approval: str
    verdict: Verdict
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class QuestionAskedEvent:
    """A thread waits for a person's answer."""

    type: Literal["question-asked"]
    question: Question
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class QuestionEndedEvent:
    """A question no longer waits."""

    type: Literal["question-ended"]
    question: str
    end: QuestionEnd
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TimerSetEvent:
    """A reminder or a recurring prompt was set."""

    type: Literal["timer-set"]
    timer: str
    due_at: Timestamp
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TimerFiredEvent:
    """A timer has put this item in its thread's inbox."""

    type: Literal["timer-fired"]
    timer: str
    item: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TimerCancelledEvent:
    """A timer will not fire again: it was cancelled, or has ended with its thread or its work."""

    type: Literal["timer-cancelled"]
    timer: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class WorkCheckedEvent:
    """
    A check or a schema has passed a thread's work, on this task or else on its requests. Or it
    has refused it, for the cause in `refusal`.
    """

    type: Literal["work-checked"]
    thread: str
    task: str | None
    refusal: str | None
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TenantChangedEvent:
    """The host has set a tenant's quota, or held or resumed it."""

    type: Literal["tenant-changed"]
    tenant: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TenantExhaustedEvent:
    """A tenant has used up this part of its budget, and starts no more turns."""

    type: Literal["tenant-exhausted"]
    tenant: str
    bound: BudgetBound
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class PermissionDeniedEvent:
    """A turn was refused permission without the host being asked."""

    type: Literal["permission-denied"]
    turn: str
    title: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ToolRefusedEvent:
    """A turn's call of one of teamwake's tools was refused."""

    type: Literal["tool-refused"]
    turn: str
    tool: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class BudgetExhaustedEvent:
    """
    A thread has parked because its tree's budget is used up. `bound` is the part that ran out,
    and has no value only in events that the first release stored.
    """

    type: Literal["budget-exhausted"]
    root: str
    thread: str
    cause: str
    bound: BudgetBound | None
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class RateLimitedEvent:
    """No turn of this agent starts until the given time."""

    type: Literal["rate-limited"]
    agent: str
    until: Timestamp
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class AgentResumedEvent:
    """The host lifted an agent's backoff."""

    type: Literal["agent-resumed"]
    agent: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class RoleChangedEvent:
    """The host changed an agent's role."""

    type: Literal["role-changed"]
    agent: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class PurgedEvent:
    """The thread or team with this id was deleted."""

    type: Literal["purged"]
    id: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class SessionFailedEvent:
    """A provider could not open a thread's session."""

    type: Literal["session-failed"]
    thread: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class SessionLostEvent:
    """A thread's session could not be restored, or was full. It goes on in a new one."""

    type: Literal["session-lost"]
    thread: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TeamCreatedEvent:
    """A team was created."""

    type: Literal["team-created"]
    team: str
    name: str
    lead: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TeamClosingEvent:
    """A team's cleanup began."""

    type: Literal["team-closing"]
    team: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TeamArchivedEvent:
    """A team's cleanup ended."""

    type: Literal["team-archived"]
    team: str
    unread: int
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TaskChangedEvent:
    """A task was added or changed."""

    type: Literal["task-changed"]
    team: str
    task: str
    status: TaskStatus
    assignee: str | None
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ActorRestartedEvent:
    """The actor of the thread or team with this id failed, and is restarted from the store."""

    type: Literal["actor-restarted"]
    actor: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ActorSetAsideEvent:
    """
    The actor of the thread or team with this id kept failing on a letter that it must not
    skip. It handles nothing more until the host resumes or stops it.
    """

    type: Literal["actor-set-aside"]
    actor: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class FilesChangedEvent:
    """After a turn, a member's unmerged changes are these."""

    type: Literal["files-changed"]
    thread: str
    changes: Changes
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class WorkMergedEvent:
    """A member's changes were brought into its lead's directory."""

    type: Literal["work-merged"]
    thread: str
    changes: Changes
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class MergeRefusedEvent:
    """A member's changes could not be merged."""

    type: Literal["merge-refused"]
    thread: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class WorkDiscardedEvent:
    """
    Cleanup threw these changes of a member away, as it was told to. The git ref `saved_as` has
    them until the team is purged.
    """

    type: Literal["work-discarded"]
    thread: str
    changes: Changes
    saved_as: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class WorktreeSweptEvent:
    """Cleanup has removed a member's worktree and branch, except for what it has kept."""

    type: Literal["worktree-swept"]
    thread: str
    kept: Kept | None
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class SessionWarningEvent:
    """
    A thread's session runs, but not as the host may expect. For example, its agent has no mode
    in which the policy binds it, or has never reached the tools.
    """

    type: Literal["session-warning"]
    thread: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class SaidAfterTurnEvent:
    """A thread's agent said this while it had no turn. Its parent, if it has one, gets a message."""

    type: Literal["said-after-turn"]
    thread: str
    text: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class WorkerJoinedEvent:
    """A worker has connected."""

    type: Literal["worker-joined"]
    worker: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class WorkerLeftEvent:
    """A worker has drained, or is lost."""

    type: Literal["worker-left"]
    worker: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class WorkerAwaitedEvent:
    """A thread cannot go on until a worker can take it."""

    type: Literal["worker-awaited"]
    thread: str
    cause: str
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ThreadPlacedEvent:
    """A thread now runs on this worker or, with none, on the coordinator again."""

    type: Literal["thread-placed"]
    thread: str
    worker: str | None
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class TaskLeft:
    """
    A task that has not ended: for a member one that it holds, for a lead any on its board,
    and for either any on a board that is led below it.
    """

    kind: Literal["task"]
    team: str
    """The team whose board has it."""
    task: str
    """The task."""
    status: TaskStatus
    """Where it is in its life."""
    assignee: str | None
    """The name of the member that it is assigned to or claimed by."""
    more: int
    """On the last of 50 listed tasks: how many more have not ended. Otherwise 0."""
    text: str
    """The same in one line, for a person or a model. What it takes from an agent is quoted."""


@dataclass(frozen=True, kw_only=True)
class UnmergedLeft:
    """A member's changes that have not reached its lead's directory."""

    kind: Literal["unmerged"]
    team: str
    """The member's team."""
    member: str
    """Its name."""
    thread: str
    """Its thread."""
    branch: str
    """Its branch."""
    files: list[str]
    """The first 50 of them, from the top of the repository."""
    more: int
    """How many more there are."""
    path: str | None
    """The worktree, or none if only the branch is left."""
    doubt: str | None
    """Why there may be others, if the worktree could not be inspected."""
    text: str
    """The same in one line, for a person or a model. What it takes from an agent is quoted."""


@dataclass(frozen=True, kw_only=True)
class DeniedLeft:
    """An action that was refused, after which the turn did nothing more."""

    kind: Literal["denied"]
    title: str
    """The action's title."""
    text: str
    """The same in one line, for a person or a model. What it takes from an agent is quoted."""


@dataclass(frozen=True, kw_only=True)
class ThreadInfo:
    """A thread's identity and present state."""

    id: str
    """The thread."""
    name: str | None
    """Its name. Every member has one."""
    agent: str
    """The provider that runs its turns."""
    status: Status
    """What it is doing."""
    has_work: bool
    """
    Whether it has a turn, an open request, a waking item or something to wait for. So if it is
    paused, this says whether any work waits for it to be resumed.
    """
    stalled: bool
    """Whether its running turn has been reported as stalled, and has been silent since."""
    parked: str | None
    """Why it is parked, if it is, in words for a person."""
    park_reason: ParkReason | None
    """The same for a program."""
    waits_for: list[str]
    """
    The threads that it waits for: children that owe it a result, members of its team that are
    at work, and teammates that owe it an answer.
    """
    rate_limited_until: Timestamp | None
    """The time before which no turn of its agent starts, if that is rate-limited."""
    worker: str | None
    """The worker that it runs on, once it has had one."""
    waits_for_worker: str | None
    """Why it waits for a worker, if it does, in words for a person."""
    reminder_at: Timestamp | None
    """When the next reminder that it waits for is due."""
    tenant: str | None
    """The tenant of its tree."""
    tenant_hold: TenantHold | None
    """Why no turn of that tenant starts, if that is so."""
    parent: str | None
    """The thread that gets its outcomes."""
    root: str
    """The top of its tree, which may be the thread itself."""
    team: str | None
    """The team that it is a member of."""
    leads: str | None
    """The team that it leads."""
    model: str | None
    """The model for its next turn, or none for the provider's default."""
    mode: str | None
    """The mode for its next turn, or none for the provider's default."""
    cwd: str | None
    """The directory that its agent works in, on the machine where that runs."""
    worktree: Worktree | None
    """Its own checkout, if it is a member that has one."""
    unmerged: Changes | None
    """Its changes that had not reached its lead's directory after its last turn, merge or cleanup."""
    cleaned_up: bool
    """
    Whether its team's cleanup has dealt with its worktree. A later merge of what was kept makes
    this false again, since the worktree can then go.
    """
    kept: Kept | None
    """What that cleanup did not delete, until it is merged."""
    needs_plan: bool
    """Whether it may change nothing until its plan is approved."""
    budget: Budget | None
    """On a root: the tree's budget."""
    spent: Spent | None
    """On a root: what the tree has used, which is what counts against that budget."""
    metadata: dict[str, str]
    """The host's own labels."""
    last_turn: str | None
    """Its running turn, or else its last one."""
    last_active: Timestamp | None
    """
    When it last showed a sign of life, as of its last stored change.
    [`Thread::activity`](crate::Thread::activity) is up to the moment.
    """
    turns: int
    """How many turns it has started."""
    usage: Usage
    """What all its turns have used."""
    created_at: Timestamp
    """When it was created."""


@dataclass(frozen=True, kw_only=True)
class ApiError:
    """The answer to a call that did not take effect."""

    error: Cause
    """Why it did not."""


@dataclass(frozen=True, kw_only=True)
class ThreadInfoPage:
    """One page of a list, oldest first unless its route says otherwise."""

    items: list[ThreadInfo]
    """The entries."""
    next: str | None
    """The `after` or `before` for the next page, or null at the end."""


Left: TypeAlias = TaskLeft | UnmergedLeft | DeniedLeft
"""One thing that is left undone."""


@dataclass(frozen=True, kw_only=True)
class LeftNow:
    """What would be left undone if a thread's work ended now."""

    left: list[Left]
    """Open tasks, unmerged changes and denied actions."""


@dataclass(frozen=True, kw_only=True)
class Requested:
    """A prompt that is in its thread's inbox. If it was to steer, this also tells whether it did."""

    request: str
    """The request."""
    delivery: Route | None = None
    """How the item reaches the recipient."""
    last_active: Timestamp | None = None
    """When the recipient last showed a sign of life, if it has ever run."""
    silent_s: int | None = None
    """How many seconds before the send that was."""


@dataclass(frozen=True, kw_only=True)
class TeamInfo:
    """A team's identity and present state."""

    id: str
    """The team."""
    name: str
    """Its name."""
    lead: str
    """The thread that leads it."""
    status: TeamStatus
    """Where it is in its life."""
    set_aside: str | None
    """
    Why its actor is set aside, if it is. It then waits for the host to resume it, or to clean
    it up with force.
    """
    metadata: dict[str, str]
    """The host's own labels."""
    created_at: Timestamp
    """When it was created."""


@dataclass(frozen=True, kw_only=True)
class TeamInfoPage:
    """One page of a list, oldest first unless its route says otherwise."""

    items: list[TeamInfo]
    """The entries."""
    next: str | None
    """The `after` or `before` for the next page, or null at the end."""


@dataclass(frozen=True, kw_only=True)
class Members:
    """A team's roster."""

    members: list[Member]
    """Its members."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """A task on a team's board."""

    id: str
    """The task."""
    content: str
    """What is to be done."""
    status: TaskStatus
    """Where it is in its life."""
    priority: Priority
    """Which ready task is claimed first."""
    depends_on: list[str]
    """The tasks that must end before it can be claimed."""
    assignee: str | None
    """The name of the member that it is assigned to or claimed by."""
    result: str | None
    """What it was completed with."""
    ended_at: Timestamp | None = None
    """When it was completed or cancelled. The first release did not record that."""


@dataclass(frozen=True, kw_only=True)
class Claimed:
    """The result of a claim."""

    task: Task | None
    """Null if no task was ready."""


@dataclass(frozen=True, kw_only=True)
class ToolUse:
    """One call of a tool, with what came of it."""

    title: str
    """The agent's title for it, or the name of teamwake's tool."""
    arguments: str
    """What it was given, as text for a person: a diff, a command, or `key: value` lines."""
    result: str
    """What it returned, or why it failed."""
    status: ToolStatus
    """How far it has got."""


@dataclass(frozen=True, kw_only=True)
class Diff:
    """What a merge of a member's work would change in its lead's directory."""

    text: str
    """A unified diff, which is empty if there is nothing to merge. It only names a binary file."""
    cut: int
    """
    How many bytes are missing from `text`, which has at most 1 MiB of one file and 8 MiB in all.
    A mark in it shows each place.
    """
    files: list[str]
    """Every file that would change, from the top of the repository."""
    conflicts: list[str]
    """
    The files for which a merge would be refused. If there are any, `text` and `files` are the
    member's own changes, since it began or was last merged.
    """
    skipped: list[Skipped]
    """What the member's worktree has that a merge would not bring."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How requests ended, with the output."""

    thread: str
    """The thread that did the work."""
    name: str | None
    """Its name."""
    requests: list[str]
    """The requests that this ends. Empty if the thread spoke up with none open."""
    turn: str | None
    """The turn that gave the output, or none if the requests never ran."""
    status: OutcomeStatus
    """How they ended."""
    left: list[Left]
    """What was left undone at that moment."""
    text: str
    """The agent's reply, or the cause if it did not complete."""
    value: Any | None = None
    """The reply as JSON, if it completed a request that had a `reply_schema`."""


@dataclass(frozen=True, kw_only=True)
class RequestState:
    """Whether a request has ended, and how."""

    outcome: Outcome | None
    """Null while the request is open."""


@dataclass(frozen=True, kw_only=True)
class Raised:
    """What came of raising a budget."""

    resumed: list[str]
    """The threads that had run out of budget, and now go on."""
    reached: BudgetBound | None
    """The part of the new budget that is used up already, if any is. Nobody is then resumed."""


@dataclass(frozen=True, kw_only=True)
class Action:
    """Something that an agent wants permission for."""

    title: str
    """One line for a person. It is the agent's text."""
    detail: str
    """All that a person needs to judge it: a unified diff, a command, or `key: value` lines."""
    read_only: bool
    """Whether it changes nothing, and so needs no approved plan."""
    kind: ActionKind
    """What sort of thing it is."""
    outside: bool
    """Whether it names a path outside the thread's directory. If not, a command may still reach one."""
    input: str
    """
    For programs: the JSON that an ACP agent sent as its input. It is empty for any other agent,
    and if it is longer than 64 KiB.
    """


@dataclass(frozen=True, kw_only=True)
class Timer:
    """A reminder or a recurring prompt that waits for its time."""

    id: str
    """The timer."""
    thread: str
    """The thread that gets its item."""
    text: str
    """That item's text."""
    due_at: Timestamp
    """When it next fires. That is past if its thread is paused, or its last request is still open."""
    schedule: Schedule | None
    """When it recurs. A reminder has none."""
    last_request: str | None
    """The latest request that it has made."""


@dataclass(frozen=True, kw_only=True)
class Timers:
    """One thread's reminders and recurring prompts."""

    timers: list[Timer]
    """The next one first."""


@dataclass(frozen=True, kw_only=True)
class Role:
    """What an agent is for, and what it may do. Each field that is not set has its default."""

    based_on: str | None = None
    """
    For an agent with no provider of its own: the agent whose provider it runs on, and whose
    role and check function are its defaults.
    """
    description: str | None = None
    """What it is good for. Those who can spawn it are told."""
    instructions: str | None = None
    """What it is told in its briefing."""
    deny_tools: list[str] | None = None
    """Those of teamwake's tools that it is neither shown nor allowed."""
    may_spawn: list[str] | None = None
    """The agents that it may spawn. The default is all. The host can spawn any for it."""
    check: list[str] | None = None
    """
    A program and its arguments, which no shell reads. It runs in the thread's directory, and
    must succeed before a request or a task counts as done. An empty list is no check.
    """
    reply_schema: Any | None = None
    """The JSON Schema for the replies to those of its requests that bring none."""
    permissions: Permissions | None = None
    """The answer when it asks before it acts. The default is `ask`."""
    models: list[str] | None = None
    """Its model or, if there are several, the pool that its new threads take turns from."""


@dataclass(frozen=True, kw_only=True)
class TenantInfo:
    """A tenant's quota and present state."""

    name: str
    """Its name."""
    quota: Quota
    """What it may use."""
    spent: Spent
    """What its trees have used, purged ones included."""
    hold: TenantHold | None
    """Why none of its turns starts, if that is so."""


@dataclass(frozen=True, kw_only=True)
class WorkerInfo:
    """A worker, and what it is doing."""

    name: str
    """The name that it keeps across restarts."""
    status: WorkerStatus
    """How it stands."""
    agents: list[str]
    """The agents that it has."""
    max_sessions: int
    """How many sessions it can hold."""
    sessions: int
    """How many it holds."""
    turns: int
    """How many turns and checks it is starting or running."""


@dataclass(frozen=True, kw_only=True)
class Submission:
    """Work that an agent says is done, as a check function gets it."""

    thread: ThreadContext
    """The thread that did it. Its files are in that thread's `cwd`."""
    task: Task | None
    """The task that it wants to complete. With none, it wants to end its requests."""
    text: str
    """The task's result, or the reply. It may be empty."""
    value: Any
    """The reply as JSON, if a request has a schema, which it then fits."""


@dataclass(frozen=True, kw_only=True)
class NewTasks:
    """Tasks to add to a board, all or none."""

    tasks: list[NewTask]
    """The tasks."""
    key: str | None = None
    """An idempotency key: a repeated call returns the first one's tasks."""


@dataclass(frozen=True, kw_only=True)
class ToolEntry:
    """The agent called a tool: one of its own, or one of teamwake's."""

    type: Literal["tool"]
    call: ToolUse
    seq: int
    """Its place in the thread's transcript. The numbers rise, with gaps."""
    turn: str
    """The turn that it belongs to."""
    at: Timestamp
    """When it began."""
    open: bool
    """
    Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    read on after the last entry that comes before every open one.
    """


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where an outcome came from and what it answers."""

    thread: str
    """The thread that did the work."""
    name: str | None
    """Its name."""
    requests: list[str]
    """The requests that this ends. Empty if the thread spoke up with none open."""
    turn: str | None
    """The turn that gave the output, or none if the requests never ran."""
    status: OutcomeStatus
    """How they ended."""
    left: list[Left]
    """What was left undone at that moment."""
    value: Any | None = None
    """The reply as JSON, if it completed a request that had a `reply_schema`."""


@dataclass(frozen=True, kw_only=True)
class Tasks:
    """A whole board, or the tasks that were added to it."""

    tasks: list[Task]
    """The tasks."""


@dataclass(frozen=True, kw_only=True)
class Mail:
    """An item with its body."""

    id: str
    """Stays the same when the item is delivered again."""
    kind: ItemKind
    """What it is."""
    from_: Sender
    """Who sent it."""
    team: str | None
    """The team that it passed through."""
    redelivered: bool
    """Whether an earlier turn had it and did not complete."""
    text: str
    """Its body."""
    from_name: str | None = None
    """What the recipient calls the sender: a member's or child's name, or `lead`."""
    outcome: Provenance | None = None
    """Where it came from, if it is a child's outcome."""
    asks: bool | None = None
    """
    Whether it is a question. The next message to its sender is the answer, or else the reply
    of the turn that has it.
    """
    answers: str | None = None
    """The question that it answers. A notice says why no answer will come."""
    question: Question | None = None
    """The question to a person that it ends."""
    reply_schema: Any | None = None
    """On a request: the JSON Schema that the reply must fit."""


@dataclass(frozen=True, kw_only=True)
class Item:
    """One entry of an inbox, without its body."""

    id: str
    """Stays the same when the item is delivered again."""
    kind: ItemKind
    """What it is."""
    from_: Sender
    """Who sent it."""
    team: str | None
    """The team that it passed through."""
    redelivered: bool
    """Whether an earlier turn had it and did not complete."""
    from_name: str | None = None
    """What the recipient calls the sender: a member's or child's name, or `lead`."""
    outcome: Provenance | None = None
    """Where it came from, if it is a child's outcome."""
    asks: bool | None = None
    """
    Whether it is a question. The next message to its sender is the answer, or else the reply
    of the turn that has it.
    """
    answers: str | None = None
    """The question that it answers. A notice says why no answer will come."""
    question: Question | None = None
    """The question to a person that it ends."""
    reply_schema: Any | None = None
    """On a request: the JSON Schema that the reply must fit."""


@dataclass(frozen=True, kw_only=True)
class Covered:
    """An outcome that an earlier turn read, and that therefore started no turn."""

    item: str
    """The outcome's item."""
    outcome: Provenance
    """Where the outcome came from."""
    covered_by: str
    """The turn that read it."""


@dataclass(frozen=True, kw_only=True)
class RequestInfo:
    """A request, and how it ended."""

    id: str
    """The request."""
    from_: Sender
    """The host, or the thread's parent."""
    text: str
    """What was asked for."""
    admitted_at: Timestamp
    """When the inbox admitted it."""
    outcome: Outcome | None
    """None while it is open."""
    earlier: int
    """How many of the thread's stored requests are older."""


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A request for permission that waits for the host."""

    id: str
    """What to answer."""
    thread: str
    """The thread that asked."""
    turn: str
    """The turn that asked."""
    action: Action
    """What it wants to do."""
    cut: bool
    """Whether the action's text was too long to store, and is cut."""
    expires_at: Timestamp
    """When it is denied for want of an answer."""


@dataclass(frozen=True, kw_only=True)
class TimerPage:
    """One page of a list, oldest first unless its route says otherwise."""

    items: list[Timer]
    """The entries."""
    next: str | None
    """The `after` or `before` for the next page, or null at the end."""


@dataclass(frozen=True, kw_only=True)
class AgentInfo:
    """An agent's name, its role and its backoff."""

    name: str
    """The name that its provider is registered under."""
    rate_limited_until: Timestamp | None
    """The time before which none of its turns starts, if it is rate-limited."""
    role: Role
    """Its role as it applies now: the host's changes, over the builder's, over its base's."""


@dataclass(frozen=True, kw_only=True)
class Tenants:
    """The tenants that have had a tree, a quota or a hold."""

    tenants: list[TenantInfo]
    """In the order of their names."""


@dataclass(frozen=True, kw_only=True)
class Workers:
    """The workers that are connected, or that their threads still wait for."""

    workers: list[WorkerInfo]
    """In the order of their names."""


@dataclass(frozen=True, kw_only=True)
class ReceivedEntry:
    """The turn started with this mail or, if `steered`, took it while it ran."""

    type: Literal["received"]
    mail: Mail
    steered: bool
    seq: int
    """Its place in the thread's transcript. The numbers rise, with gaps."""
    turn: str
    """The turn that it belongs to."""
    at: Timestamp
    """When it began."""
    open: bool
    """
    Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    read on after the last entry that comes before every open one.
    """


@dataclass(frozen=True, kw_only=True)
class ApprovalRequestedEvent:
    """A turn waits for the host's permission."""

    type: Literal["approval-requested"]
    approval: Approval
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class RequestsEndedEvent:
    """Requests ended in an outcome."""

    type: Literal["requests-ended"]
    outcome: Provenance
    seq: int
    """Counts from 1 without gaps, across restarts."""
    at: Timestamp
    """When it happened."""


@dataclass(frozen=True, kw_only=True)
class ItemInfo:
    """An item, its body and what has become of it."""

    id: str
    """Stays the same when the item is delivered again."""
    kind: ItemKind
    """What it is."""
    from_: Sender
    """Who sent it."""
    team: str | None
    """The team that it passed through."""
    redelivered: bool
    """Whether an earlier turn had it and did not complete."""
    text: str
    """Its body."""
    wakes: bool
    """Whether it is a reason to start a turn. If not, it rides along with the next one."""
    admitted_at: Timestamp
    """When the inbox admitted it."""
    state: Literal["pending", "in-turn", "delivered", "covered", "dropped"]
    """
    - `pending`: It waits in the inbox.
    - `in-turn`: A running turn has it.
    - `delivered`: A turn started with it, or was steered with it.
    - `covered`: A turn read it through a tool, so it needed no wake.
    - `dropped`: No turn will get it.
    """
    from_name: str | None = None
    """What the recipient calls the sender: a member's or child's name, or `lead`."""
    outcome: Provenance | None = None
    """Where it came from, if it is a child's outcome."""
    asks: bool | None = None
    """
    Whether it is a question. The next message to its sender is the answer, or else the reply
    of the turn that has it.
    """
    answers: str | None = None
    """The question that it answers. A notice says why no answer will come."""
    question: Question | None = None
    """The question to a person that it ends."""
    reply_schema: Any | None = None
    """On a request: the JSON Schema that the reply must fit."""
    turn: str | None = None
    """Present if `state` is `in-turn` or `delivered` or `covered`."""
    reason: DropReason | None = None
    """Present if `state` is `dropped`."""


@dataclass(frozen=True, kw_only=True)
class CleanedUp:
    """An archived team."""

    unread: list[Mail]
    """The team's mail that the lead had not read. For an agent, long bodies are cut and marked."""
    kept: list[Kept]
    """Members' work that was not merged, and so not deleted."""
    discarded: list[Discarded]
    """Members' work that this call threw away, and where it can still be had."""


Entry: TypeAlias = (
    ReceivedEntry
    | SaidEntry
    | ToolEntry
    | DeniedEntry
    | TurnEndedEntry
    | SaidAfterTurnEntry
    | CutEntry
    | ExpiredEntry
)
"""
One entry of a thread's transcript. Where a text was too long to keep, a mark such as
`[… 1234 bytes cut …]` stands between its start and its end.
"""


@dataclass(frozen=True, kw_only=True)
class Envelope:
    """Why a turn runs. The value that is stored is the value that the provider gets."""

    version: int
    """Rises with any change to this form that is not purely additive."""
    thread: str
    """The thread that runs the turn."""
    turn: str
    """The turn."""
    attempt: int
    """One, plus the attempts that have failed since the thread's last success."""
    initiator: Initiator
    """On whose behalf it runs."""
    items: list[Item]
    """Its items, in the order in which the inbox admitted them."""
    covered: list[Covered]
    """The outcomes whose notices were suppressed since the previous turn started."""
    left: list[Left]
    """What would be left if the thread's work ended now, apart from its own changes."""


@dataclass(frozen=True, kw_only=True)
class RequestInfoPage:
    """One page of a list, oldest first unless its route says otherwise."""

    items: list[RequestInfo]
    """The entries."""
    next: str | None
    """The `after` or `before` for the next page, or null at the end."""


@dataclass(frozen=True, kw_only=True)
class Approvals:
    """The requests for permission that wait for the host."""

    approvals: list[Approval]
    """The approvals."""


@dataclass(frozen=True, kw_only=True)
class Agents:
    """The agents that threads can run on."""

    agents: list[AgentInfo]
    """Each with its role and its backoff."""


Event: TypeAlias = (
    ThreadCreatedEvent
    | StatusChangedEvent
    | SettingsChangedEvent
    | ItemAdmittedEvent
    | ItemsSettledEvent
    | TurnStartedEvent
    | ProgressEvent
    | TurnEndedEvent
    | TurnStalledEvent
    | ItemsSteeredEvent
    | ItemsReadEvent
    | ApprovalRequestedEvent
    | ApprovalEndedEvent
    | QuestionAskedEvent
    | QuestionEndedEvent
    | TimerSetEvent
    | TimerFiredEvent
    | TimerCancelledEvent
    | WorkCheckedEvent
    | TenantChangedEvent
    | TenantExhaustedEvent
    | PermissionDeniedEvent
    | ToolRefusedEvent
    | BudgetExhaustedEvent
    | RateLimitedEvent
    | AgentResumedEvent
    | RoleChangedEvent
    | PurgedEvent
    | RequestsEndedEvent
    | SessionFailedEvent
    | SessionLostEvent
    | TeamCreatedEvent
    | TeamClosingEvent
    | TeamArchivedEvent
    | TaskChangedEvent
    | ActorRestartedEvent
    | ActorSetAsideEvent
    | FilesChangedEvent
    | WorkMergedEvent
    | MergeRefusedEvent
    | WorkDiscardedEvent
    | WorktreeSweptEvent
    | SessionWarningEvent
    | SaidAfterTurnEvent
    | WorkerJoinedEvent
    | WorkerLeftEvent
    | WorkerAwaitedEvent
    | ThreadPlacedEvent
)
"""Something that happened and is on disk."""


@dataclass(frozen=True, kw_only=True)
class ItemInfoPage:
    """One page of a list, oldest first unless its route says otherwise."""

    items: list[ItemInfo]
    """The entries."""
    next: str | None
    """The `after` or `before` for the next page, or null at the end."""


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """One page of a transcript."""

    items: list[Entry]
    """The entries, oldest first, whichever way the page was read."""
    next: int | None
    """The `after` for the next page or, reading backwards, its `before`. Null at the end."""


@dataclass(frozen=True, kw_only=True)
class TurnInfo:
    """A stored turn."""

    envelope: Envelope
    """What the provider was given."""
    model: str | None
    """The model that it was asked to use."""
    mode: str | None
    """The mode that it was asked to use."""
    started_at: Timestamp
    """When it started."""
    end: TurnEnd | None
    """How it ended, or none while it runs."""


@dataclass(frozen=True, kw_only=True)
class TurnInfoPage:
    """One page of a list, oldest first unless its route says otherwise."""

    items: list[TurnInfo]
    """The entries."""
    next: str | None
    """The `after` or `before` for the next page, or null at the end."""
