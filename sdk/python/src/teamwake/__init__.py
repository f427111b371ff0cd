"""Supervised, durable teams of LLM agents that are your own async functions.

Begin with `start` or `connect`. The records that calls take and return are in `teamwake.types`.
"""

from . import types
from ._errors import ProviderError, TeamwakeError
from ._open import connect, start
from ._request import Request
from ._runtime import Runtime
from ._shift import Agent, Check
from ._team import Receipt, Team
from ._tenant import Tenant
from ._thread import Thread
from ._turn import Journal, RunningTool, Steer, Tools, Turn
from ._version import VERSION
from ._waiting import Approval, Question, Timer
from .types import Budget, NewTask, Quota, Role, Schedule, Submission, Usage

__version__ = VERSION

__all__ = [
    "Agent",
    "Approval",
    "Budget",
    "Check",
    "Journal",
    "NewTask",
    "ProviderError",
    "Question",
    "Quota",
    "Receipt",
    "Request",
    "Role",
    "RunningTool",
    "Runtime",
    "Schedule",
    "Steer",
    "Submission",
    "Team",
    "TeamwakeError",
    "Tenant",
    "Thread",
    "Timer",
    "Tools",
    "Turn",
    "Usage",
    "connect",
    "start",
    "types",
]
