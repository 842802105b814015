"""Which turn each drive is on, against a search of every turn, by docs/reference/hardware.md."""

import itertools
from math import inf, tau
from types import SimpleNamespace as Stub

import numpy as np
import pytest

from controlsvc.config.hardware import DriveSettings
from controlsvc.errors import DriverError
from controlsvc.transmission import Transmission
from controlsvc_drivers.family import Drive
from controlsvc_drivers.hardware.homing import Homing


def arm(read, ratios=1.0, lower=-1.0, upper=1.0, rest=0.0, prismatic=False, **first_drive):
    """A sound hinge, and then joints that read `read` and are coupled if there are several.
    Returns its `Homing` and the drives of the latter."""
    count = np.size(read)
    matrix, names = np.eye(count + 1), ["base", "elbow", "wrist"][: count + 1]
    matrix[1:, 1:] = ratios
    own = {
        "lower": (-1, lower),
        "upper": (1, upper),
        "rest": (0, rest),
        "prismatic": (0, prismatic),
    }
    robot = Stub(
        per_joint=lambda key: np.r_[own[key][0], np.full(count, own[key][1], float)],
        joint_names=names,
        settings=Stub(transmissions=[Stub(joints=names[1:])] * (count > 1)),
    )
    homing, drives = first_drive.pop("homing", "absolute"), []
    for number, position in enumerate(matrix @ np.r_[0.0, read]):
        settings = DriveSettings(
            bus="can", family="damiao", id=number, homing=homing if number == 1 else "absolute"
        )
        drives.append(Drive(names[number], names[number], settings, None))
        drives[-1].position, drives[-1].turn, drives[-1].jumped = position, tau, True
    vars(drives[1]).update(first_drive)
    return Homing(Stub(robot=robot, joints=drives, transmission=Transmission(matrix))), drives[1:]


def start(read, ratios=1.0, **more):
    """Where the joints are taken to be, or why the start is refused."""
    homing, drives = arm(read, ratios, **more)
    try:
        homing.place_at_rest()
        homing.place_by_limits()
    except DriverError as error:
        reasons = {"more than one turn": "ambiguous", "by hand": "outside", "no absolute": "blind"}
        (reason,) = (reasons[words] for words in reasons if words in error.message.lower())
        return reason if error.code == "position_unknown" else error.code
    assert not any(drive.jumped for drive in drives)
    return pytest.approx(np.linalg.solve(np.atleast_2d(ratios), [d.position for d in drives]))


@pytest.mark.parametrize(
    ("read", "arm", "outcome"),
    [
        (1.29, {}, [1.29]),
        (-1.29 + 3 * tau, {}, [-1.29]),
        (1.31, {}, "outside"),
        (-1.31, {}, "outside"),
        (0.3, {"upper": 0.0}, [0.3]),
        (1.02, {"prismatic": True}, [1.02]),
        (1.04, {"prismatic": True}, "outside"),
        (2.2, {"rest": 2.0}, [2.2]),  # its rest pose may be beyond its limits
        (-2.2, {"rest": -2.0}, [-2.2]),
        (0.25, {"ratios": 4.0}, [0.25]),
        (0.3, {"ratios": 4.0}, "ambiguous"),
        (0.1, {"ratios": 1e9}, "ambiguous"),  # and at once
        (0.1, {"prismatic": True, "upper": 7.0}, "ambiguous"),
        # A turn on is the same pose: within the limits is better than beyond, and as read is best.
        (3.2, {"lower": -3.1, "upper": 3.1}, [3.2 - tau]),
        (3.0, {"lower": -3.1, "upper": 3.1}, [3.0]),
        (3.0, {"lower": -4.0, "upper": 3.0}, [3.0]),
        (3.2, {"lower": -3.0, "upper": 3.0}, [3.2]),
        (3.2 + tau, {"lower": -3.0, "upper": 3.0}, "ambiguous"),
        (3.5, {"lower": -4.0, "upper": 4.0}, [3.5]),
        (3.5 + tau, {"lower": -4.0, "upper": 4.0}, "ambiguous"),
        (3.5 + 2 * tau, {"lower": 3.0, "upper": inf, "rest": 3.0}, [3.5 + 2 * tau]),
        (-0.5, {"lower": 0.0, "upper": inf}, [tau - 0.5]),
        (0.5, {"lower": -inf, "upper": 0.0}, [0.5 - tau]),
        (-3.5 * tau, {"lower": 0.0, "upper": inf}, [0.5 * tau]),
        (-4.5 * tau, {"lower": 0.0, "upper": inf}, "outside"),  # only four turns are searched
        (99.0, {"lower": -inf, "upper": inf}, [99.0]),
        (0.1, {"lower": -inf, "upper": inf, "ratios": 0.26}, "ambiguous"),
        (0.1, {"lower": -inf, "upper": inf, "ratios": 1.000001}, "ambiguous"),
        # A drive that is certain of its turn is not shifted.
        (0.3, {"ratios": 100.0, "turn": None}, [0.3]),
        (0.3, {"ratios": 100.0, "commanded": True}, [0.3]),
        (tau, {"turn": None}, "outside"),
        (0.0, {"absolute": False}, "blind"),
        (3.0, {"absolute": False, "rolls": True}, [3.0]),
        (5.0, {"homing": "rest", "rest": 0.5, "turn": None, "absolute": False}, [0.5]),
        (0.52 + 7 * tau / 100, {"homing": "rest", "rest": 0.5, "ratios": 100.0}, [0.52]),
        ([0.1, 0.1], {"ratios": [[1e9, 1e9], [1, -1]]}, "ambiguous"),
    ],
)
def test_a_start(read, arm, outcome):
    assert start(read, **arm) == outcome


@pytest.mark.parametrize("matrix", [[[1, 1], [1, -1]], [[1, 0], [0.4, 1]], [[2, 1], [-1, 1]]])
def test_coupled_joints_start_just_where_a_single_choice_of_turns_fits(matrix):
    chance, outcomes = np.random.default_rng(0), []
    turns = tau * np.array(list(itertools.product(range(-9, 10), repeat=2)))
    for _ in range(30):
        lower, upper = -chance.uniform(0.1, 2.8, (2, 2)) * [[1], [-1]]
        read = chance.uniform(-8, 8, 2)
        poses = read + np.linalg.solve(matrix, turns.T).T
        fit = poses[((poses > lower - 0.3) & (poses < upper + 0.3)).all(axis=1)]
        outcomes.append(min(len(fit), 2))
        expected = fit[0] if len(fit) == 1 else "ambiguous" if len(fit) else "outside"
        assert start(read, matrix, lower=lower, upper=upper) == expected
    assert {0, 1} <= set(outcomes)


def test_a_drive_that_has_jumped_is_placed_again_unless_it_was_homed_at_rest():
    homing, (drive,) = arm(0.5 - tau)
    homing.place_again(drive)
    assert (drive.position, drive.jumped) == (pytest.approx(0.5), False)
    homing, (drive,) = arm(0.5, homing="rest")
    with pytest.raises(DriverError, match="elbow") as lost:
        homing.place_again(drive)
    assert (lost.value.code, drive.jumped) == ("position_unknown", True)


@pytest.mark.parametrize(("choices", "outcome"), [(200_000, [0, 0]), (200_001, "ambiguous")])
def test_no_more_than_200_000_choices_are_searched_and_a_certain_drive_adds_none(choices, outcome):
    assert start([0, 0], np.eye(2), upper=(1, (choices - 1) * tau + 1), turn=None) == outcome


@pytest.mark.parametrize(("apart", "outcome"), [(1e-9, [0, 0]), (1.1e-9, "ambiguous")])
def test_poses_are_the_same_up_to_a_nanoradian(apart, outcome):
    """The elbow may be a turn on, which would take the wrist with it by so much."""
    assert start([0, 0], [[1, 0], [-apart / tau, 1]], upper=(7, 1)) == outcome


ELBOW, WRIST = "elbow (drive 1 on bus can)", "wrist (drive 2 on bus can)"
BOTH_READ = (
    f"{ELBOW} reads 0.25, with limits -1.00 to 1.00; {WRIST} reads 0.50, with limits -1.00 to 1.00."
)
AMBIGUOUS = (
    "More than one turn of a drive fits those, so the position is unknown. If the range is about "
    "one turn of the drive, move the joint nearer its middle."
)
AT_REST = 'to "rest", and put the arm in its rest pose before every start.'


@pytest.mark.parametrize(
    ("given", "cause", "remedy"),
    [
        (
            {"read": 2.0},
            f"{ELBOW} reads 2.00, with limits -1.00 to 1.00.",
            "Move it within them by hand. If it is within them, its sign or offset is wrong: "
            "run `controlsvc calibrate`.",
        ),
        (
            {"read": 0.0, "absolute": False},
            f"{ELBOW} has no absolute position.",
            f"Set elbow.homing {AT_REST}",
        ),
        (
            {"read": [0.25, 0.5], "ratios": [[9, 9], [9, -9]]},
            BOTH_READ,
            f"{AMBIGUOUS} Otherwise set elbow.homing and wrist.homing {AT_REST}",
        ),
        (
            {"read": [0.25, 0.5], "ratios": [[9, 9], [9, -9]], "commanded": True},
            BOTH_READ,
            f"{AMBIGUOUS} Otherwise set wrist.homing {AT_REST}",
        ),
    ],
)
def test_a_refusal_gives_the_cause_and_only_what_would_help(given, cause, remedy):
    homing, _ = arm(**given)
    with pytest.raises(DriverError) as refusal:
        homing.place_at_rest(), homing.place_by_limits()
    assert refusal.value.message == f"{cause} {remedy}"


def test_a_drive_that_is_homed_at_rest_is_not_in_doubt():
    homing, _ = arm([0.25, 0.5], [[9, 9], [9, -9]], homing="rest")
    with pytest.raises(DriverError, match=r"Otherwise set wrist\.homing to"):
        homing.place_by_limits()
