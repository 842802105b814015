"""From a plain map to a checked message, or to an error with a stable code."""

import difflib
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import inspect

from controlsvc.errors import InvalidInput, shown
from controlsvc.protocol.commands import MAX_CHUNK_POINTS, ClientCommand
from controlsvc.text import choices

_Message = TypeVar("_Message", bound=msgspec.Struct)

COMMANDS: dict[str, type[ClientCommand]] = {
    kind.__struct_config__.tag: kind for kind in get_args(ClientCommand)
}

_type_info = cache(inspect.type_info)


def parse(fields: dict[str, Any], kinds: Mapping[str, type[_Message]]) -> _Message:
    """The message that `fields` spell, whose `op` is a key of `kinds`. Raises InvalidInput."""
    op = fields.get("op")
    if not isinstance(op, str) or op not in kinds:
        raise InvalidInput(
            f"There is no op {shown(op)}. {choices(op, sorted(kinds))}",
            code="unknown_op",
        )
    try:
        return msgspec.convert(fields, kinds[op])
    except msgspec.ValidationError as error:
        problem = error.__cause__
        if not isinstance(problem, InvalidInput):
            # msgspec says what is wrong only in words, so look again, in the order that it does.
            problems = _problems("", fields, _type_info(kinds[op]))
            problem = next(problems, InvalidInput(f"{shown(str(error), 200)}."))
        raise InvalidInput(f"{op}: {problem.message}", code=problem.code) from None


def _problems(path: str, value: Any, kind: inspect.Type) -> Iterator[InvalidInput]:
    """The narrowest parts of `value` that do not fit `kind`."""
    if isinstance(kind, inspect.UnionType) and (tagged := _by_tag(kind)):
        field = next(iter(tagged.values())).tag_field
        tag = value.get(field) if isinstance(value, dict) else None
        if isinstance(tag, str) and tag in tagged:
            yield from _problems(path, value, tagged[tag])
        else:
            wanted = f"a map whose {field} is one of {', '.join(map(str, tagged))}"
            yield InvalidInput(f"{path} must be {wanted}, not {shown(value)}.")
    elif isinstance(kind, inspect.UnionType):
        if value is not None or not kind.includes_none:
            yield from _problems(path, value, kind.types[0])
    elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
        yield from _field_problems(path, value, kind)
    elif isinstance(kind, inspect.VarTupleType) and isinstance(value, list | tuple):
        for i, item in enumerate(value[:MAX_CHUNK_POINTS]):  # or junk could hold up the gateway
            yield from _problems(f"{path}[{i}]", item, kind.item_type)
    elif isinstance(kind, inspect.TupleType) and isinstance(value, list | tuple):
        if len(value) != len(kind.item_types):
            message = f"{path} must have {len(kind.item_types)} values, not {len(value)}."
            yield InvalidInput(message, code="wrong_length")
        for i, (item, item_kind) in enumerate(zip(value, kind.item_types, strict=False)):
            yield from _problems(f"{path}[{i}]", item, item_kind)
    elif not _fits(value, kind):
        yield InvalidInput(f"{path} must be {_wanted(kind)}, not {shown(value)}.")


def _by_tag(kind: inspect.UnionType) -> dict[object, inspect.StructType]:
    structs = (each for each in kind.types if isinstance(each, inspect.StructType))
    return {each.tag: each for each in structs if each.tag}


def _field_problems(
    path: str, values: dict[str, Any], kind: inspect.StructType
) -> Iterator[InvalidInput]:
    fields = {field.encode_name: field for field in kind.fields}
    owner, prefix = (path, f"{path}.") if path else ("it", "")
    for name, value in values.items():
        if name in fields:
            yield from _problems(prefix + name, value, fields[name].type)
        elif name != kind.tag_field:
            close = difflib.get_close_matches(str(name)[:80], fields, n=1)
            known = ", ".join(fields) or "none"
            remedy = f"Did you mean {close[0]}?" if close else f"It takes {known}."
            message = f"{owner} has no field {shown(name)}. {remedy}"
            yield InvalidInput(message, code="unknown_field")
    for name, field in fields.items():
        if field.required and name not in values:
            message = f"{prefix}{name} is missing. Give {_wanted(field.type)}."
            yield InvalidInput(message, code="missing_field")


def _fits(value: Any, kind: inspect.Type) -> bool:
    match kind:
        case inspect.FloatType():
            return isinstance(value, float | int) and not isinstance(value, bool)
        case inspect.IntType():
            return isinstance(value, int) and not isinstance(value, bool)
        case inspect.BoolType():
            return isinstance(value, bool)
        case inspect.StrType():
            return isinstance(value, str)
        case inspect.LiteralType():
            return isinstance(value, str | int) and value in kind.values
        case inspect.StructType():
            return isinstance(value, kind.cls)
    return not isinstance(kind, inspect.TupleType | inspect.VarTupleType)


def _wanted(kind: inspect.Type) -> str:
    """What a type asks for, in words."""
    match kind:
        case inspect.UnionType():
            return " or ".join(map(_wanted, kind.types))
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
        case inspect.StructType():
            return f"a map of {', '.join(field.encode_name for field in kind.fields)}"
        case inspect.TupleType():
            return f"an array of {len(kind.item_types)} values"
    return _NOUNS.get(type(kind), "a value")


_NOUNS: dict[type, str] = {
    inspect.FloatType: "a number",
    inspect.IntType: "a whole number",
    inspect.BoolType: "true or false",
    inspect.StrType: "text",
    inspect.VarTupleType: "an array",
    inspect.NoneType: "null",
}
