"""Between JSON and the classes of `types`.

Nothing is validated. A later server may send fields, words and kinds of events that this release
does not know, and a program must go on working with it.
"""

import dataclasses
import functools
import json
import keyword
import os
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


def decode(kind: type[T], value: Any, **more: Any) -> T:
    """A record from its JSON. `more` are fields that the JSON lacks."""
    fields = {
        name: decode_as(hint, value.get(name.removesuffix("_")))
        for name, hint in _hints(cast(Any, kind)).items()
    }
    return kind(**fields | more)


def decode_as(hint: Any, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return decode(hint, value)
    if get_origin(hint) is list:
        return [decode_as(get_args(hint)[0], element) for element in value]
    if get_origin(hint) in (Union, UnionType):
        return _decode_choice([one for one in get_args(hint) if one is not NoneType], value)
    return value


def _decode_choice(choices: list[Any], value: Any) -> Any:
    if len(choices) == 1:
        return decode_as(choices[0], value)
    for choice in choices:
        field, word = _tag(choice)
        if value.get(field) == word:
            return decode(choice, value)
    names = (f"{name}_" if keyword.iskeyword(name) else name for name in value)
    return SimpleNamespace(**dict(zip(names, value.values(), strict=True)))


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


@functools.cache
def _tag(kind: type) -> tuple[str, str]:
    """The field that tells one record of a union from the others, and its value."""
    return next(
        (name, get_args(hint)[0])
        for name, hint in _hints(kind).items()
        if get_origin(hint) is Literal and len(get_args(hint)) == 1
    )


def encode(value: Any) -> str:
    return json.dumps(value, allow_nan=False, default=_plain)


def given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return given({name.removesuffix("_"): field for name, field in vars(value).items()})
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a {type(value).__name__} is not JSON")
