"""What a program can use of the installed controlsvc: its names and its command line.

Run with a release's own Python, this writes the pins for that release:

    python tests/release/surface.py tests/samples/release_0.4.0
"""

import ast
import inspect
import json
import sys
import textwrap
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

from controlsvc import cli

# Of a module without `__all__`, whatever it defines counts.
MODULES = (
    "controlsvc",
    "controlsvc.client",
    "controlsvc.driver",
    "controlsvc.errors",
    "controlsvc.gym",
    "controlsvc.mechanics",
    "controlsvc.records",
    "controlsvc.robot",
    "controlsvc.shapes",
    "controlsvc.testing",
    "controlsvc_drivers.contract",
    "controlsvc_drivers.emulated",
    "controlsvc_drivers.family",
    "controlsvc_drivers.hardware",
    "controlsvc_drivers.mujoco",
    "controlsvc_drivers.plant",
    "controlsvc_drivers.sim",
)
# What the docs name elsewhere, and what the public functions return.
OTHERS = {
    "controlsvc.client.subscription": ("Subscription",),
    "controlsvc.client.tasks": ("Grasp", "LinkTask"),
    "controlsvc.driver": ("BUS_COUNTERS", "COMMAND", "SAMPLE"),
    "controlsvc.jit": ("kernel",),
    "controlsvc.protocol.description": (
        "DaemonInfo",
        "Description",
        "GripperLimits",
        "InputDescription",
        "JointLimits",
        "RobotModel",
    ),
    "controlsvc.protocol.episodes": ("EpisodeStatus",),
    "controlsvc.protocol.state": (
        *("AddedTask", "Coupling", "EpisodeState", "Fault", "GripperState", "InputState"),
        *("Move", "SensorState"),
    ),
    "controlsvc.robot": ("build_description",),
}
OPERATORS = [
    f"__{name}__" for name in ("array", "call", "enter", "getitem", "iter", "len", "matmul", "next")
]
ENTRY_POINT_GROUPS = (
    "controlsvc.drivers",
    "controlsvc.drive_families",
    "controlsvc.sensor_families",
)


def _ours(thing):
    return getattr(thing, "__module__", "").startswith("controlsvc")


def _exported(module):
    defined = (
        name
        for name, thing in vars(module).items()
        if getattr(thing, "__module__", None) == module.__name__ and not name.startswith("_")
    )
    return getattr(module, "__all__", defined)


def parameters(function):
    """As in a `def`, without types. A default that is no plain value is `...`."""
    plain = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty:
            try:
                ast.literal_eval(repr(default))
            except (ValueError, SyntaxError):
                default = ...
        plain.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(plain))


def _attributes(kind):
    """The fields that a class declares, and those that its methods set."""
    yield from vars(kind).get("__annotations__", ())
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kind)))):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                yield node.attr


def _members(kind):
    members = {}
    for base in filter(_ours, reversed(kind.__mro__)):
        members |= dict.fromkeys(_attributes(base), "value")
        for name, member in vars(base).items():
            written = inspect.isfunction(getattr(member, "__func__", member))
            if not name.startswith("__"):
                members[name] = parameters(getattr(kind, name)) if written else "value"
            elif written and name in OPERATORS:
                members[name] = "value"
    hidden = [name for name in members if name.startswith(("_", "test_")) and name[:2] != "__"]
    return {name: members[name] for name in sorted(members.keys() - hidden)}


def _public():
    for module in dict.fromkeys([*MODULES, *OTHERS]):
        loaded = import_module(module)
        for name in (*(_exported(loaded) if module in MODULES else ()), *OTHERS.get(module, ())):
            yield f"{module}.{name}", getattr(loaded, name)


def names():
    """Each public name's parameters, or "value" if it is not called."""
    found = {}
    for name, thing in _public():
        if inspect.isclass(thing) and _ours(thing):
            built_in = issubclass(thing, Exception) and not inspect.isfunction(thing.__init__)
            found[name] = "value" if built_in else parameters(thing)
            found |= {f"{name}.{member}": kind for member, kind in _members(thing).items()}
        else:
            found[name] = parameters(thing) if inspect.isfunction(thing) else "value"
    return found


def classes():
    """What a subclass must write, and which `except` catches an error."""
    return {
        name: {
            "abstract": sorted(getattr(kind, "__abstractmethods__", ())),
            "caught_as": [base.__name__ for base in kind.__mro__ if issubclass(base, Exception)],
        }
        for name, kind in _public()
        if inspect.isabstract(kind) or (inspect.isclass(kind) and issubclass(kind, Exception))
    }


def _usage(command):
    usage = {"arguments": [], "flags": {}}
    for parameter in command.params:
        kind = parameter.type_descriptor.annotation
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        takes = {
            "required": parameter.required,
            "values": 0 if getattr(parameter, "is_flag", False) else parameter.nargs,
            "repeats": parameter.multiple,
            "type": "choice" if choices else kind.__name__,
            "item": get_args(kind)[0].__name__ if get_origin(kind) is list else None,
            "choices": list(choices),
        }
        if parameter.param_type_name == "argument":
            usage["arguments"].append(takes)
        else:
            usage["flags"] |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], takes)
    return usage


def commands():
    """The arguments and flags of each command, and under "" the program's own."""
    root = typer.main.get_command(cli._application(""))
    return {"": _usage(root)} | {
        name: _usage(typer.main.get_command(cli._application(name)).commands[name])
        for name in root.commands
    }


def plugins():
    return {group: sorted(entry_points(group=group).names) for group in ENTRY_POINT_GROUPS}


if __name__ == "__main__":
    for part in (names, classes, commands, plugins):
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in part().items())
        Path(sys.argv[1], f"{part.__name__}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
