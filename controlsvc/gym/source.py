"""The arm that an environment drives: opening it, and asking whether it may move."""

from typing import TYPE_CHECKING, Any, cast

from controlsvc.client.arm import Arm
from controlsvc.client.remote import Client
from controlsvc.errors import InvalidInput, Refused, shown
from controlsvc.protocol.state import State

if TYPE_CHECKING:
    from controlsvc.testing import Lockstep


def open_arm(
    robot: Any, endpoint: str | None, key: str | None, simulation: dict[str, Any]
) -> "Client | Lockstep":
    if endpoint is not None:
        return Client(endpoint, key=key)
    from controlsvc.testing import Lockstep  # a machine that only commands lacks what this needs

    simulation = {"fast": True, **simulation}
    return Lockstep("yam" if robot is None else robot, **simulation)


def check_is(arm: Arm, robot: object) -> None:
    """A policy must not drive another robot than the one it was meant for."""
    if robot is not None and robot != (name := arm.describe().name):
        raise InvalidInput(
            f"This arm is {shown(name)}, not {shown(robot)}. Check the endpoint, or name no robot."
        )


def as_lockstep(arm: Arm) -> "Lockstep | None":
    return cast("Lockstep", arm) if hasattr(arm, "snapshot") else None


def latest_state(arm: Arm) -> State:
    """Whatever became of the setpoints before it."""
    try:
        return arm.state()
    except Refused:
        return arm.state()


def ending_of(state: State) -> dict[str, str] | None:
    """Why the arm takes no actions, if it does not."""
    if fault := state.fault:
        return {"ended_by": fault.code, "message": f"{fault.message} {fault.remedy}"}
    if state.stopped:
        return {"ended_by": "stopped", "message": "The arm was stopped."}
    return None


def check_may_move(arm: Arm) -> None:
    """A vector environment resets by itself, which must undo neither a stop nor a fault."""
    state = latest_state(arm)
    ending = ending_of(state)
    if ending or state.mode == "disabled":
        raise Refused(
            f"{ending['message'] if ending else 'The drives are off.'} When it is safe, call "
            f"{'clear_fault() and ' * bool(state.fault)}enable() on env.unwrapped.arm, "
            "and reset again.",
            code="not_ready",
        )
