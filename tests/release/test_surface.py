"""Whatever call or command line a release took is still taken, and means the same."""

import copy
import inspect
import pickle
from inspect import Parameter

import numpy as np
import pytest

from controlsvc import cli
from controlsvc.driver import COMMAND, SAMPLE, DriveCommand, Sample
from tests.release import surface

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def breaks(released, today):
    """Why a call that fitted the `released` parameters may not fit `today`'s."""
    if "value" in (released, today):
        return [] if released == today else [f"was {released}, is {today}"]
    old, new = (
        inspect.signature(eval(f"lambda {p[1:-1]}: 0")).parameters for p in (released, today)
    )
    found = []
    for place, (name, was) in enumerate(old.items()):
        if was.kind in VARIADIC:
            if was.kind not in [parameter.kind for parameter in new.values()]:
                found.append(f"{was} is gone")
        elif name not in new:
            found.append(f"{name} is gone")
        elif was.kind in POSITIONAL and list(new).index(name) != place:
            found.append(f"{name} has moved")
        elif new[name].kind not in (was.kind, Parameter.POSITIONAL_OR_KEYWORD):
            found.append(f"{name} is passed in another way")
        elif was.default is not was.empty and new[name].default != was.default:
            found.append(f"{name} has lost its default")
    for name, added in new.items():
        if name not in old and added.default is added.empty and added.kind not in VARIADIC:
            found.append(f"{name} is new and required")
    return found


@pytest.mark.parametrize(
    ("today", "broken"),
    [
        ("(a, b=1, *, c=2)", False),
        ("(a=0, b=1, d=3, c=2, *, e=4)", False),
        ("(a, *, c=2)", True),
        ("(x, b=1, *, c=2)", True),
        ("(b=1, a=0, *, c=2)", True),
        ("(a, d=3, b=1, *, c=2)", True),
        ("(a, *, b=1, c=2)", True),
        ("(a, /, b=1, *, c=2)", True),
        ("(a, b, *, c=2)", True),
        ("(a, b=5, *, c=2)", True),
        ("(a, b=1, *, c=2, d)", True),
        ("value", True),
    ],
)
def test_only_an_addition_is_no_break(today, broken):
    assert bool(breaks("(a, b=1, *, c=2)", today)) == broken


def test_every_released_name_takes_its_released_parameters(release):
    today = surface.names()
    broken = {
        name: problems
        for name, released in release.pinned("names").items()
        if (problems := breaks(released, today[name]) if name in today else ["is gone"])
    }
    assert not broken


def test_a_subclass_needs_no_new_method_and_an_error_is_caught_as_before(release):
    today, released = surface.classes(), release.pinned("classes")
    for name in release.pinned("names").keys() & today.keys():
        was = released.get(name, {"abstract": [], "caught_as": []})
        assert set(today[name]["abstract"]) <= set(was["abstract"]), name
        assert set(today[name]["caught_as"]) >= set(was["caught_as"]), name


def test_every_released_driver_and_family_is_registered(release):
    today = surface.plugins()
    for group, names in release.pinned("plugins").items():
        assert set(today[group]) >= set(names)


def takes_as_much(today, released):
    return (
        today["required"] <= released["required"]
        and today["repeats"] >= released["repeats"]
        and today["values"] == released["values"]
        and released["type"] in (today["type"], today["item"])  # a flag may come to repeat
        and set(today["choices"]) >= set(released["choices"])
    )


def test_every_released_command_takes_its_arguments_and_flags(release):
    commands = surface.commands()
    for name, released in release.pinned("commands").items():
        flags, arguments = commands[name]["flags"], commands[name]["arguments"]
        count = len(released["arguments"])
        for today, was in zip(arguments[:count], released["arguments"], strict=True):
            assert takes_as_much(today, was), name
        for flag, was in released["flags"].items():
            assert flag in flags, f"{name} {flag}"
            assert takes_as_much(flags[flag], was), f"{name} {flag}"
        added = [*arguments[count:], *(flags[flag] for flag in flags.keys() - released["flags"])]
        assert not any(parameter["required"] for parameter in added), name


def test_the_exit_codes_stay():
    codes = {kind.__name__: code for kind, code in cli.EXIT_CODES.items()}
    released = {"ControlError": 1, "InvalidInput": 2, "RobotFileError": 2, "ModelError": 2}
    released |= {"NoDaemon": 3, "Refused": 4, "DriverError": 5}
    assert codes.items() >= released.items()


def test_a_drivers_records_have_the_released_gripper_fields_and_can_be_copied():
    sample, command = Sample(6, np.zeros(1, SAMPLE)), DriveCommand(6, np.zeros(1, COMMAND))
    sample.record["gripper"][0], sample.record["gripper_error"][0] = (0.02, 3.0), 7
    assert (*sample.gripper, *sample.gripper_error) == (0.02, 3.0, 7)
    command.gripper[:], command.torque[:] = (0.04, 5.0), 1.0
    kept = copy.deepcopy(command), pickle.loads(pickle.dumps(command))
    command.torque[:] = 2.0
    for each in kept:
        assert (each.record["gripper"].tolist(), each.torque.tolist()) == ([[0.04, 5.0]], [1] * 6)
