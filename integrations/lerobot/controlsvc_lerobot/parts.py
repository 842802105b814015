"""One arm of a robot that may have groups, and a state that is fit to act on and to record."""

from controlsvc import ControlError, State
from controlsvc.client.arm import Arm
from controlsvc.pose import Array
from controlsvc_lerobot.naming import Group


def arm_of(robot: Arm, group: Group) -> Arm:
    return robot if group is None else robot.group(group)


def state_of(state: State, group: Group) -> State:
    return state if group is None else state.group(group)


def width_of(state: State) -> float | None:
    return None if state.gripper is None else state.gripper.width


def reference_of(state: State) -> Array:
    """(n,): where the controller wants the joints now."""
    return _told(state.q_reference)


def asked_of(state: State) -> Array:
    """(n,): what a leader or a stream asks of them."""
    return _told(state.q_asked)


def raise_fault(state: State) -> None:
    if (fault := state.fault) is not None:
        raise ControlError(f"{fault.code}: {fault.message} {fault.remedy}", code="faulted")


def sound_state(robot: Arm) -> State:
    """The newest state. Raises ControlError if the arms have ceased to do as they are told."""
    state = robot.state()
    raise_fault(state)
    if state.stopped or state.mode in ("disabled", "lowering"):
        raise ControlError(
            "The robot was stopped or switched off. Connect again to go on.", code="stopped"
        )
    return state


def _told(q: Array | None) -> Array:
    if q is None:
        raise ControlError("The daemon is too old for LeRobot. Upgrade it.", code="wrong_protocol")
    return q
