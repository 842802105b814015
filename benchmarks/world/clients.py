"""What a client does while things go wrong: a task, and other commands at random beside it."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from benchmarks.box import put_foam
from benchmarks.scenarios import Side, Trial, shifted, sides
from controlsvc import Pose
from controlsvc.errors import Refused
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.shapes import Sphere
from controlsvc_drivers.plant import Surface

Random = np.random.Generator
Stream = Callable[[], object] | None  # to be called at the client's rate


def _size(arm: Side) -> float:
    """[m] that the tool can go from home in any direction."""
    return 0.15 * float(arm.robot.settings.control.demo_scale or 1.0)


def _direction(random: Random) -> Array:
    vector = random.normal(size=3)
    return vector / np.linalg.norm(vector)


def _swing(arm: Side, random: Random) -> Callable[[float], tuple[Pose, Array]]:
    """To and fro along a line, at up to half the tool's speed limit."""
    start, began, way = arm.state().reference_pose, arm.now(), _size(arm) * _direction(random)
    rate = random.uniform(0.1, 0.5) * arm.robot.settings.limits.tool_speed_m_s / _size(arm)

    def at(time: float) -> tuple[Pose, Array]:
        phase = rate * (time - began)
        return shifted(start, way * np.sin(phase)), np.pad(way * rate * np.cos(phase), (0, 3))

    return at


def hold_joints(arm: Side, random: Random) -> Stream:
    return None


def hold_tool(arm: Side, random: Random) -> Stream:
    arm.set_law("full")
    return None


def stopped(arm: Side, random: Random) -> Stream:
    arm.stop()
    return None


def tool_spring(arm: Side, random: Random) -> Stream:
    arm.set_law("impedance")
    return None


def joint_spring(arm: Side, random: Random) -> Stream:
    inertia = np.diag(arm.model.mass_matrix(arm.q))
    arm.set_joint_impedance(100.0 * inertia)
    return None


def freedrive(arm: Side, random: Random) -> Stream:
    arm.freedrive()
    return None


def move_to(arm: Side, random: Random) -> Stream:
    goal = Pose(position=_size(arm) * _direction(random))
    force = random.choice([None, 5.0])
    speed = random.uniform(0.03, 0.3)
    arm.move_to(goal, speed, wait=False, relative_to="base", stop_force=force)
    return None


def move_joints(arm: Side, random: Random) -> Stream:
    goal = within(arm, arm.q + random.uniform(-0.5, 0.5, len(arm.q)))
    arm.move_joints(goal, random.uniform(0.3, 1.5), wait=False)
    return None


def servo(arm: Side, random: Random) -> Stream:
    at, timed = _swing(arm, random), random.random() < 0.5
    arm.set_law(random.choice(["full", "full", "impedance"]).item())
    return lambda: arm.servo(*at(arm.now())[: 1 + timed], time=arm.now() if timed else None)


def deltas(arm: Side, random: Random) -> Stream:
    at = _swing(arm, random)
    return lambda: arm.servo(Pose(position=0.02 * at(arm.now())[1][:3]), relative_to="base")


def twist(arm: Side, random: Random) -> Stream:
    at = _swing(arm, random)
    return lambda: arm.servo_twist(at(arm.now())[1])


def chunks(arm: Side, random: Random) -> Stream:
    at, ahead = _swing(arm, random), np.linspace(0.05, 0.4, 4)
    return lambda: arm.servo_chunk(arm.now() + ahead, [at(arm.now() + t)[0] for t in ahead])


def _joint_swing(arm: Side, random: Random) -> Callable[[float | Array], Array]:
    """From rest out to a pose nearby and back, in 1.2 to 3 s, again and again."""
    start, began, rate = arm.state().q, arm.now(), 2 * np.pi / random.uniform(1.2, 3.0)
    way = within(arm, start + random.uniform(-0.25, 0.25, len(start))) - start
    return lambda time: start + np.multiply.outer(1 - np.cos(rate * (time - began)), way) / 2


def servo_joints(arm: Side, random: Random) -> Stream:
    at, timed = _joint_swing(arm, random), random.random() < 0.5
    if random.random() < 0.3:
        joint_spring(arm, random)
    return lambda: arm.servo_joints(at(arm.now()), time=arm.now() if timed else None)


def joint_chunks(arm: Side, random: Random) -> Stream:
    at, ahead = _joint_swing(arm, random), np.linspace(0.05, 0.4, 8)
    return lambda: arm.servo_joint_chunk(arm.now() + ahead, at(arm.now() + ahead))


def trajectory(arm: Side, random: Random) -> Stream:
    start, count = arm.state().q, len(arm.q)
    qs = [start, *(within(arm, start + random.uniform(-0.2, 0.2, count)) for _ in range(3))]
    arm.follow_trajectory(np.arange(4) * random.uniform(0.7, 1.0), qs, wait=False)
    return None


def waypoints(arm: Side, random: Random) -> Stream:
    start = arm.state().reference_pose
    poses = [shifted(start, _size(arm) * _direction(random)) for _ in range(4)]
    arm.move_through(poses, random.uniform(0.05, 0.3), random.uniform(0.0, 0.03), wait=False)
    return None


def own_law(arm: Side, random: Random) -> Stream:
    """A spring toward a swinging pose, as stiff as the client's rate can carry."""
    at = _joint_swing(arm, random)

    def send() -> None:
        state = arm.state()
        wanted = 100.0 * (at(arm.now()) - state.q) - 15.0 * state.qd
        arm.servo_torque(arm.model.mass_matrix(state.q) @ wanted)

    return send


def extra_torque(arm: Side, random: Random) -> Stream:
    follow = (servo, servo_joints)[random.integers(2)](arm, random)
    size = 0.03 * arm.robot.per_joint("max_torque")
    return lambda: (
        follow and follow(),
        arm.servo_extra_torque(size * random.normal(size=len(size))),
    )


def elbow(arm: Side, random: Random) -> Stream:
    """The tool's position, a link's below it, and a posture below that."""
    at = _swing(arm, random)
    arm.set_axes("x y z")
    arm.set_posture(within(arm, arm.q + random.uniform(-0.3, 0.3, len(arm.q))))
    link = arm.add_task(arm.model.joints[3].child)
    goal = shifted(link.state().pose, _size(arm) * _direction(random))
    return lambda: (arm.servo(at(arm.now())[0]), link.servo(goal))


def grasp(arm: Side, random: Random) -> Stream:
    trial = arm.trial
    put_foam(trial, clearance=0.002)
    box = trial.grasp(*trial.describe().groups, squeeze=5.0)
    start, began, way = box.state().reference_pose, arm.now(), _size(arm) * _direction(random)
    return lambda: box.servo(shifted(start, way * np.sin(2.0 * (arm.now() - began))))


def press(arm: Side, random: Random) -> Stream:
    here = arm.state().reference_pose
    point, normal = arm.true_pose().position - (0, 0, 0.003), np.array((0.0, 0.0, 1.0))
    for other in sides(arm.trial):  # a table is endless, so it slopes away under a lower tool
        if (way := other.true_pose().position - point)[2] < 0.02 and other.index != arm.index:
            normal[:2] = (0.02 - way[2]) * way[:2] / (way[:2] @ way[:2])
    arm.plant.surfaces = [Surface(point=tuple(point), normal=tuple(normal))]
    arm.set_law(random.choice(["full", "impedance"]).item())
    return lambda: arm.servo(here, wrench=(0, 0, -3, 0, 0, 0), force_axes=("z",))


def into_wall(arm: Side, random: Random) -> Stream:
    way = _direction(random)
    for other in sides(arm.trial):  # a wall is endless, so it must face the other tools too
        way *= -1.0 if way @ (other.true_pose().position - arm.true_pose().position) > 0 else 1.0
    point = arm.true_pose().position + 0.005 * way
    arm.plant.surfaces = [Surface(point=tuple(point), normal=tuple(-way))]
    arm.move_to(
        Pose(position=0.04 * way), random.uniform(0.02, 0.1), wait=False, relative_to="base"
    )
    return None


def into_obstacle(arm: Side, random: Random) -> Stream:
    """The swing's one half lies in a ball that the barrier keeps the hand out of."""
    at, start = _swing(arm, random), arm.state().pose.position
    way = at(arm.now() + 0.01)[0].position - start
    arm.set_obstacles([Sphere(start + 0.2 * way / np.linalg.norm(way), 0.1)])
    return lambda: arm.servo(at(arm.now())[0])


def weigh(arm: Side, random: Random) -> Stream:
    """Whenever it is taken."""

    def send() -> None:
        with suppress(Refused):
            arm._post(commands.Weigh())

    return send


def shut_down(arm: Side, random: Random) -> Stream:
    arm.shut_down(park=random.random() < 0.5)
    return None


STIFF_HOLDS = (hold_joints, hold_tool, stopped)
HOLDS = (*STIFF_HOLDS, tool_spring, joint_spring)
_MOTIONS = (
    *(move_to, move_joints, servo, deltas, twist, chunks),
    *(servo_joints, joint_chunks, trajectory, waypoints, own_law, extra_torque, elbow),
)
BESIDE = (*HOLDS[:2], *HOLDS[3:], *_MOTIONS, freedrive)  # what a second arm may do meanwhile
TASKS = (*HOLDS, *_MOTIONS, freedrive, press, into_wall, shut_down, into_obstacle)


def within(arm: Side | Trial, q: Array) -> Array:
    return np.clip(q, arm.robot.per_joint("lower") + 0.3, arm.robot.per_joint("upper") - 0.3)


def interjections(arm: Side, random: Random) -> list[Callable[[], object]]:
    """Commands of which none asks the arm to move. They are posted: nobody waits for them."""

    def post(command: commands.LoopCommand) -> Callable[[], object]:
        return lambda: (arm if hasattr(command, "group") else arm.trial)._post(command)

    mass, offset = arm.tool.payload.mass_kg, random.uniform(-0.05, 0.05, 3)
    return [
        post(commands.Stop()),
        post(commands.Enable()),
        post(commands.ClearFault()),
        post(commands.ClearFault()),
        post(commands.Disable()),
        post(commands.LeaseEnded(taken_over=random.random() < 0.5)),
        post(commands.SetGravity(gravity=(0.0, 0.0, -9.81))),
        post(commands.SetPayload(mass=mass)),
        post(commands.SetTool(pose=commands.WirePose.of(Pose(position=offset)))),
        lambda: arm.gripper(random.uniform(0.0, 0.08)),
    ]
