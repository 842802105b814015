"""A bad robot file gets file, key, value and remedy on one screen."""

import pytest
import tomli
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from controlsvc import ControlError
from controlsvc.config.checking import check_table
from controlsvc.config.table import Positive, Table
from controlsvc.errors import RobotFileError
from controlsvc.robot import load_robot


def message_for(sample, old, new):
    text = sample.read_text()
    assert old in text
    sample.write_text(text.replace(old, new, 1))
    with pytest.raises(RobotFileError) as caught:
        load_robot(sample)
    message = caught.value.message
    assert str(sample) in message
    assert len(message.splitlines()) <= 15
    return message


@pytest.mark.parametrize(
    ("old", "new", "fact", "remedy"),
    [
        ("armature =", "armatur =", "joints.shoulder.armatur = 0.03", "Did you mean armature?"),
        ("rate_hz", "rate", "rate = 500", "Did you mean rate_hz?"),
        ("[payload]", "[paylod]", "[paylod]", "Did you mean payload?"),
        ("joints.elbow", "joints.elbo", "[joints.elbo]", "Did you mean elbow?"),
        ("joints.elbow", "joints.camera_mount", "[joints.camera_mount]", "not a moving joint"),
        ("links.forearm", "links.Forearm", "[links.Forearm]", "Did you mean forearm?"),
        ('"flange"', '"flang"', 'tool = "flang"', "Did you mean flange?"),
        ('"arm.urdf"', '"arn.urdf"', 'urdf = "arn.urdf"', "Did you mean 'arm.urdf'?"),
        ('"arm.urdf"', '"a\\u0000"', "urdf = ", "no such file"),
        ("coulomb = 0.3", "coulomb = -0.3", "joints.shoulder.coulomb = -0.3", "at least 0"),
        ("coulomb = 0.3", "coulomb = nan", "joints.shoulder.coulomb = nan", "a finite number"),
        ("max_torque = 6.0", "max_torque = inf", "elbow.max_torque = inf", "a finite number"),
        ("max_torque = 6.0", 'max_torque = "6"', 'elbow.max_torque = "6"', "without quotes"),
        ("max_torque = 6.0", "", "joints.elbow.max_torque is missing", "the URDF leaves"),
        ("max_torque = 6.0", "brakes = true", "joints.elbow.brakes", "above the first [table]"),
        ("brakes = false", "brakes = 0", "brakes = 0", "true or false"),
        ("0.0, 0.0, -9.8", "0.0, -9.8", "gravity = [0.0, -9.8]", "3 values, not 2"),
        ("-9.8", "-981", "gravity = [0.0, 0.0, -981.0]", "m/s²"),
        ("0.1, 0.5, -1.0", "0.1, 0.5", "home = [0.1, 0.5]", "3 values, not 2"),
        ("0.1, 0.5, -1.0", "", "home = []", "3 values, not 0"),
        ("0.1, 0.5, -1.0", "0.1, 30, -1.0", "home[1] = 30", "-1.2 to 1.2 rad"),
        ("0.1, 0.5, -1.0", "0.1, true, -1.0", "home[1] = true", "a finite number"),
        ("0.1, 0.4, 0.2", "0.1", "simulation.rough.coulomb = [0.1]", "3 values, not 1"),
        ("rest = [0.0, 1.0, -2.0]", "", "rest is missing", "brakes = true"),
        ("[control]", "[control]\nbandwidth_rad_s = 50", "bandwidth_rad_s = 50", "at most 33.3"),
        ("[control]", '[control]\nlaw = "impedance"', "control.stiffness is missing", "six"),
        ("[control]", "[control]\nunknown_friction = [1]", "unknown_friction", "3 values, not 1"),
        ("lower = -1.2", "lower = 1.3", "joints.shoulder.lower = 1.3", "below upper"),
        ('"z"]', '"Z"]', 'control.axes[2] = "Z"', "Did you mean z?"),
        ('"z"]', '"z", "rx"]', "control.axes", "3 joints"),
        ("1.0, 0.0]\n\n[pay", "0.0, 0.0]\n\n[pay", "[tool_offset]", "unit quaternion"),
        ("normal = [0.0, 0.0, 1.0]", "normal = [0, 0, 0]", "surfaces[0]", "free side"),
        ("[[simulation.surfaces]]", "[simulation.surfaces]", "surfaces", "double-bracketed"),
        ('name = "sample"', "", "name is missing", "text in quotes"),
        ("format = 1", "", "format is missing", "format = 1"),
        ("format = 1", "format = 2\nnovelty = 1", "format = 2", "Upgrade controlsvc"),
        ("coulomb = 0.3", "coulomb = 0,3", "coulomb = 0,3", "with a point"),
        ("coulomb = 0.3", "coulomb = .3", "coulomb = .3", "both sides"),
        ("brakes = false", "brakes = False", "line 7", "lower case"),
        ('"sample"', "“sample”", "line 3", 'plain "quotes"'),
        ('"sample"', "sample", "line 3", '"quotes"'),
        ("[joints.elbow]", "[joints.shoulder]", "[joints.shoulder]", "once"),
        ("format = 1", "format = " + "[" * 5000, "nests more than 16", "brackets"),
        ("format = 1", "a" + ".a" * 50_000 + " = 1", "nests more than 16", "brackets"),
        ("format = 1", "#" * 300_000, "over 256 kB", "Check the path"),
    ],
    ids=lambda text: text[:24],
)
def test_mistake_is_shown_with_its_remedy(sample, old, new, fact, remedy):
    message = message_for(sample, old, new)
    assert fact in message
    assert remedy in message


def test_several_mistakes_are_shown_together_up_to_a_screenful(sample):
    message = message_for(sample, "brakes = false", "".join(f"k{i} = {i}\n" for i in range(50)))
    assert "k0 = 0" in message
    assert "k5 = 5" in message
    assert "More follow" in message


def test_terminal_escapes_in_a_file_stay_text(sample):
    assert "\x1b" not in message_for(sample, "brakes = false", '"\\u001b[2J" = "\\u001b[2J"')


def test_a_drive_family_gets_the_same_style_for_its_own_table():
    class Options(Table, frozen=True, kw_only=True):
        low: Positive
        high: Positive = 1.0

        def __post_init__(self):
            if self.low > self.high:
                raise ValueError("low must not exceed high.")

    assert check_table("arm.toml", "drive", {"low": 1}, Options) == Options(low=1.0)
    with pytest.raises(RobotFileError, match=r"arm.toml .*\n  drive.hihg = 2\n.*mean high\?"):
        check_table("arm.toml", "drive", {"low": 1, "hihg": 2}, Options)
    with pytest.raises(RobotFileError, match=r"\[drive\]\n    low must not exceed high"):
        check_table("arm.toml", "drive", {"low": 2}, Options)


def slots(table):
    for key, value in table.items() if isinstance(table, dict) else enumerate(table):
        yield table, key
        if isinstance(value, dict | list):
            yield from slots(value)


any_value = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.dates() | st.text("az./~ ", max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("ax"), inner, max_size=2),
    max_leaves=5,
)


@settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(data=st.data(), value=any_value)
def test_any_value_in_any_place_loads_or_is_refused_by_name(sample, data, value):
    values = tomli.loads(sample.read_text())
    places = list(slots(values))
    table, key = places[data.draw(st.integers(0, len(places) - 1))]
    table[key] = value
    changed = sample.with_name("changed.toml")
    changed.write_text(tomlkit.dumps(values))
    try:
        outcome = load_robot(changed).source
    except ControlError as error:
        outcome = error.message
    assert str(changed) in outcome
