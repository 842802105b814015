"""The environment that every task builds on."""

import math
from numbers import Real
from typing import Any, Literal, TypeAlias, get_args

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from controlsvc.client.arm import Arm
from controlsvc.errors import InvalidInput, Refused, shown
from controlsvc.gym.fingers import Fingers
from controlsvc.gym.source import (
    as_lockstep,
    check_is,
    check_may_move,
    ending_of,
    latest_state,
    open_arm,
)
from controlsvc.gym.targets import JointTarget, Target, ToolTarget
from controlsvc.pose import Array, as_vector
from controlsvc.protocol.state import State

Action: TypeAlias = Literal["cartesian_delta", "cartesian", "joint_delta", "joint"]
Observation: TypeAlias = dict[str, NDArray[Any]]

_SLOWEST_HZ = 10.0  # of a stream
_RETURN_SPEED = 0.5  # [rad/s] of a live arm's fastest joint
_FAR = 1e3  # a bound for what has none, since Gymnasium wants finite ones


def unbounded(length: int) -> spaces.Box:
    return spaces.Box(-_FAR, _FAR, (length,), np.float64)


class ArmEnv(gymnasium.Env[Any, Any]):
    """Steps an arm at a steady rate, for no reward. A task overrides `begin` and `judge`.

    Args:
        robot: what to simulate, by default "yam"; or the name that a live arm must have.
        endpoint, key: a daemon's, in place of a simulation.
        arm: any `Arm`, in place of either. `close` leaves it open.
        action: what the numbers of an action, each from -1 to 1, stand for.
        turn: Cartesian actions turn the tool too.
        gripper: each gripper has a number, from closed to open, after all others.
        rate_hz: of steps, rounded so that each takes whole ticks.
        speed, turn_speed: [m/s, rad/s] of the target at most, along each axis or joint.
        span: [m], one or (3,): how far from its start a Cartesian target may go.
        start: (n,) where episodes begin; by default at home.
        grip_force: [N] at most.
        randomize: each episode has another plant, drawn from the environment's seed.
        camera, image_size: one of the scene's, to observe "image" of (height, width).
        simulation: for `Lockstep`, such as driver, plant, scene, spread and record.

    Attributes:
        arm: the whole robot.
        lockstep: the same, if it is simulated in this process; else None.
        period: [s] of a step.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 20}
    observation_space: "spaces.Dict[Any]"

    def __init__(
        self,
        robot: Any = None,
        *,
        endpoint: str | None = None,
        key: str | None = None,
        arm: Arm | None = None,
        action: Action = "cartesian_delta",
        turn: bool = False,
        gripper: bool = False,
        rate_hz: float = 20.0,
        speed: float = 0.25,
        turn_speed: float = 1.0,
        span: ArrayLike = 0.15,
        start: ArrayLike | None = None,
        grip_force: float = 10.0,
        randomize: bool = False,
        camera: str | None = None,
        image_size: tuple[int, int] = (96, 128),
        render_mode: str | None = None,
        **simulation: Any,
    ) -> None:
        if action not in get_args(Action):
            raise InvalidInput(
                f"action must be one of {', '.join(get_args(Action))}, not {shown(action)}."
            )
        if arm is not None and endpoint is not None:
            raise InvalidInput("Give an arm or an endpoint, not both.")
        if key is not None and endpoint is None:
            raise InvalidInput("A key is for a daemon. Give its endpoint too, or no key.")
        given = arm is not None or endpoint is not None
        if given and simulation:
            raise InvalidInput(
                f"{shown([*simulation])} would set up a new simulation. Leave that out, or the "
                "arm or the endpoint."
            )
        spans = as_vector("span", span if np.ndim(span) else [span] * 3, 3).tolist()  # type: ignore[arg-type]
        check_positive(speed=speed, turn_speed=turn_speed, grip_force=grip_force, span=min(spans))
        speed, turn_speed, grip_force = float(speed), float(turn_speed), float(grip_force)
        self._own = open_arm(robot, endpoint, key, simulation) if arm is None else None
        try:
            self.arm: Arm = self._own or arm  # type: ignore[assignment]
            check_is(self.arm, robot if given else None)
            self.lockstep, self._robot = as_lockstep(self.arm), self.arm.describe()
            if self._robot.rolling is not None:
                raise InvalidInput(
                    "No environment has a rolling base, which a reset would have to drive back. "
                    "Use the arm's own robot file, or Lockstep.",
                    code="not_for_base",
                )
            self._groups = self._robot.groups
            self.period = _period(rate_hz, self._robot.rate_hz)
            self.start = None if start is None else as_vector("start", start, len(self._robot.home))
            relative = action.endswith("_delta")
            self._targets: list[Target]
            self._mode = action.removesuffix("_delta")  # the arm's, while it follows the actions
            if self._mode == "joint":
                self._targets = [JointTarget(self.arm, speed, turn_speed, self.period, relative)]
            else:
                pace = speed, turn_speed, turn, self.period, relative
                names = self._groups or (None,)
                self._targets = [ToolTarget(self.arm, name, spans, *pace) for name in names]
            self._fingers = self._make_fingers(grip_force) if gripper else []
            self._randomizes, self._camera, self._image_size = randomize, camera, image_size
            self.render_mode = render_mode
            self._declare()
        except BaseException:
            self.close()
            raise
        self._enabled = self._running = False
        self._due = 0.0

    def begin(self, state: State, options: dict[str, Any]) -> None:
        """Set up an episode, with the arm at its start. A simulated arm has lost all settings."""

    def judge(self, state: State, observation: Observation) -> tuple[float, bool, dict[str, Any]]:
        """The reward, whether the task is over, and the info. It may add to `observation`."""
        return 0.0, False, {}

    def tools(self, state: State) -> list[State]:
        """The state of each group; or of the arm, if it has none."""
        return [state.groups[name] for name in self._groups] or [state]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """A live arm opens its gripper, and then moves slowly to the start.

        Only the first reset enables it. Later ones raise Refused after a fault or a stop.
        """
        super().reset(seed=seed)
        self._running = False
        if self.lockstep:
            plant_seed = int(self.np_random.integers(2**63)) if self._randomizes else None
            self.lockstep.reset(self._robot.home if self.start is None else self.start, plant_seed)
        elif not self._enabled:
            self.arm.enable()
            self._enabled = True
        check_may_move(self.arm)
        for fingers in self._fingers:
            fingers.open()
        if not self.lockstep and self.start is None:
            self.arm.move_home(_RETURN_SPEED)
        elif not self.lockstep and self.start is not None:
            self.arm.move_joints(self.start, _RETURN_SPEED, detour=True)
        self.begin(self.arm.state(), options or {})
        state = self.arm.state()
        for target in self._targets:
            target.begin(state)
        observation = self._observe(state)
        info = self.judge(state, observation)[2]
        self._running, self._due = True, self.arm.now()
        return observation, info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Raises InvalidInput, and sends nothing, unless `action` is finite and of its shape.

        A fault, a stop or a refusal terminates the episode: info has "ended_by" and "message".
        """
        if not self._running:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset first.")
        shares = _shares(action, self._action_size)
        try:
            state = self._act(shares)
            ending = ending_of(state)
        except Refused as refusal:
            state = latest_state(self.arm)
            ending = ending_of(state) or {"ended_by": refusal.code, "message": refusal.message}
        observation = self._observe(state)
        reward, over, info = self.judge(state, observation)
        if over or ending:
            self._running = False
        return observation, reward, not self._running, False, info | ending if ending else info

    def render(self) -> Any:
        return self._image() if self.render_mode else None

    def close(self) -> None:
        self._running = False
        if self._own is not None:
            self._own.close()

    def _act(self, shares: list[float]) -> State:
        """Steps keep to a grid of times, so that a policy's own time is part of the period."""
        arm, first = self.arm, 0
        if abs((now := arm.now()) - self._due) > self.period / 2:  # early only after a `restore`
            self._due = now
            self._resume(arm.state())
        for target in self._targets:
            target.send(shares[first : (first := first + target.size)])
        for fingers, share in zip(self._fingers, shares[first:]):  # noqa: B905
            fingers.send(share)
        self._due += self.period
        arm.sleep(self._due - arm.now())
        return arm.state()

    def _resume(self, state: State) -> None:
        """A target is dropped if its stream has ended, or other commands have led the arm off."""
        ended = any(tool.mode != self._mode for tool in self.tools(state))
        commanded = state.last_request != self._observed.last_request
        for target in self._targets:
            target.observe(state)
            if ended or (commanded and target.is_far(state)):
                target.anchor(state)

    def _observe(self, state: State) -> Observation:
        self._observed = state
        leads = [lead for target in self._targets for lead in target.observe(state)]
        observation = {"q": state.q, "qd": state.qd, "lead": np.array(leads)}
        tools = self.tools(state)
        observation["position"] = _joined([tool.pose.position for tool in tools])
        observation["quat_xyzw"] = _joined([tool.pose.quat_xyzw for tool in tools])
        if self._fingers:
            observation["gripper"] = np.array([t.gripper.width for t in tools if t.gripper])
        if self._camera is not None:
            observation["image"] = self._image()
        return observation

    def _image(self) -> NDArray[np.uint8]:
        assert self.lockstep is not None
        return self.lockstep.image(self._camera, self._image_size[1], self._image_size[0])

    def _make_fingers(self, force: float) -> list[Fingers]:
        arms = [self.arm.group(name) for name in self._groups] or [self.arm]
        if fingers := [Fingers(arm, force) for arm in arms if arm.describe().gripper]:
            return fingers
        raise InvalidInput("This robot has no gripper. Give gripper=False, or describe one.")

    def _declare(self) -> None:
        """The spaces and the metadata, once it is clear that this arm can do what is asked."""
        draws = self.lockstep is not None and hasattr(self.lockstep.plant, "scene")
        if self._randomizes and not self.lockstep:
            raise InvalidInput("Only a lockstep simulation can be randomized. Leave that out.")
        if (self._camera is not None or self.render_mode) and not draws:
            raise InvalidInput(
                'Only a simulated scene can be drawn. Give one, as in scene="table.xml".',
                code="bad_scene",
            )
        self.metadata = {"render_modes": ["rgb_array"] * draws, "render_fps": 1 / self.period}
        joints, tools = len(self._robot.home), len(self._groups) or 1
        axes = sum(target.size for target in self._targets)
        lengths = {"q": joints, "qd": joints, "lead": axes, "gripper": len(self._fingers)}
        lengths |= {"position": 3 * tools, "quat_xyzw": 4 * tools}
        self.observation_space = spaces.Dict({k: unbounded(n) for k, n in lengths.items() if n})
        if self._camera is not None:
            self.observation_space["image"] = spaces.Box(0, 255, self._image().shape, np.uint8)
        self._action_size = axes + len(self._fingers)
        self.action_space = spaces.Box(-1.0, 1.0, (self._action_size,), np.float32)


def _joined(parts: list[Array]) -> Array:
    return parts[0].copy() if len(parts) == 1 else np.concatenate(parts)


def _shares(action: Any, size: int) -> list[float]:
    """Within -1 and 1, since a policy's noise often overshoots."""
    usual = isinstance(action, np.ndarray) and action.shape == (size,) and action.dtype.kind == "f"
    if not (usual and math.isfinite(sum(shares := action.tolist()))):
        shares = as_vector("action", action, size).tolist()
    return [-1.0 if share < -1.0 else 1.0 if share > 1.0 else share for share in shares]


def _period(rate_hz: float, ticks_hz: float) -> float:
    if not (isinstance(rate_hz, Real) and _SLOWEST_HZ <= rate_hz <= ticks_hz):
        raise InvalidInput(
            f"rate_hz must be from {_SLOWEST_HZ:g} to the robot's {ticks_hz:g}, "
            f"not {shown(rate_hz)}."
        )
    return math.floor(ticks_hz / float(rate_hz)) / ticks_hz


def check_positive(**figures: object) -> None:
    for name, figure in figures.items():
        if not (isinstance(figure, Real) and 0 < float(figure) < math.inf):
            raise InvalidInput(f"{name} must be a number above 0, not {shown(figure)}.")
