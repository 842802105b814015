"""How the cause of a blocked move is told to the user."""

from controlsvc.config.parts import part_names
from controlsvc.config.schema import Robot
from controlsvc.link.tick import Cause, MoveRecord
from controlsvc.names import Limit

_TEXTS = {
    Cause.REACH: "The goal is out of reach, or the way there is singular. Choose a nearer one, or "
    "go round with move_joints.",
    Cause.LIMIT: "The limit {limit} is in the way. Choose another goal, or go round with "
    "move_joints.",
    Cause.FRICTION: "{joint} sticks, on more friction than the robot file tells of, unless "
    "something touches the arm. Run `controlsvc identify`, or set its armature and coulomb, or "
    "raise control.unknown_friction.",
    Cause.LOAD: "A load of {load:.1f} N weighs on the tool. Weigh it, or use set_payload.",
    Cause.OBSTACLE: "An obstacle presses back with {load:.1f} N. If the way is free, that is "
    "friction: run `controlsvc identify`.",
    Cause.NO_WAY: "No way was found that keeps its shapes clear. Take obstacles away, or guide "
    "the arm out in freedrive.",
}
_OF_WEIGHING = {
    Cause.HELD: "{joint} did not follow the weighing. Move the arm clear of what it touches and "
    "of its limits. If it is clear, the load is too heavy to find: declare it with set_payload.",
    Cause.UNSTEADY: "The arm felt something other than a steady weight. Let nothing touch it or "
    "its load, and weigh again. If nothing did, run `controlsvc identify`.",
    Cause.SLOW_LOOP: "The loop is too slow to weigh. Free the machine, and weigh again.",
    Cause.TOO_HEAVY: "A load of {load:.1f} N is more than {joint} can carry. Set it down.",
}


def explain_blockage(move: MoveRecord, robot: Robot) -> str:
    """The sentences for a move that was blocked."""
    name = robot.joints[move.joint].name if move.joint >= 0 else ""
    if move.cause in _OF_WEIGHING:
        return _OF_WEIGHING[move.cause].format(joint=name, load=move.load)
    limit = move.limit.name.lower() + (name and f":{name}")
    if move.limit is Limit.CLEARANCE:
        limit = ":".join([limit, *(part_names(robot)[part] for part in move.parts.tolist())])
    metres, radians = move.short
    cause = _TEXTS[move.cause].format(joint=name, limit=limit, load=move.load)
    return f"The tool is {1e3 * metres:.1f} mm and {radians:.3f} rad short. {cause}"
