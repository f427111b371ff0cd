"""Which runtimes this SDK works with: those of its own release, and all later ones."""

import re
from importlib.metadata import version

from ._errors import TeamwakeError

VERSION = version("teamwake")


def check_version(what: str, found: str) -> None:
    if _numbers(found) < _numbers(VERSION):
        raise TeamwakeError(
            "version_mismatch",
            f"{what} is teamwake {found}, and this SDK needs {VERSION} or later; upgrade it",
        )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
