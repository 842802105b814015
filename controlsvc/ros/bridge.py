"""The bridge's loop: states out at a fixed rate, commands in as they come."""

import logging
import time
from collections.abc import Callable

from controlsvc.client import Client
from controlsvc.errors import ControlError, InvalidInput, NoDaemon, Refused
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State
from controlsvc.ros import messages as ros
from controlsvc.ros.commands import Commander
from controlsvc.ros.diagnostics import diagnose
from controlsvc.ros.node import Node
from controlsvc.ros.publishing import StatePublisher
from controlsvc.ros.refusals import Refusals
from controlsvc.ros.robot import RosRobot

_SHORTEST_STEP_S = 0.002  # so that no flood of commands reaches the daemon's rate limit
_LONGEST_STEP_S = 0.05
_GAP_S = 0.25  # between two states. No daemon restarts within that
_DIAGNOSTICS_S = 1.0

_log = logging.getLogger(__name__)


class Bridge:
    """Joins one daemon to one node, in one thread.

    Args:
        rate: [Hz] of the states.
        model: publish joint_states, tf and robot_description too.
    """

    def __init__(
        self,
        client: Client,
        node: Node,
        *,
        rate: float,
        accept_commands: bool,
        model: bool = True,
        frame_prefix: str = "",
    ) -> None:
        self._client, self._node, self._period = client, node, 1 / rate
        self._model = client.urdf()
        self.robot = RosRobot(client.describe(), self._model, frame_prefix)
        self._states = StatePublisher(node, self.robot, model)
        self._diagnostics = node.publisher("/diagnostics", ros.DiagnosticArray)
        self._refusals = Refusals(time.monotonic)
        self._commander = Commander(client, self.robot, self._refusals) if accept_commands else None
        for topic, kind in self._commander.topics.items() if self._commander else ():
            node.subscribe(topic, kind)
        self._state: State | None = client.state()
        self._published_tick = -1
        self._states_due = self._diagnostics_due = time.monotonic()

    def run(self, ended: Callable[[], bool]) -> None:
        """Until `ended`. It outlasts its daemon, but raises if the next one has another robot."""
        try:
            while not ended():
                began = time.monotonic()
                self.step(min(self._states_due - began, _LONGEST_STEP_S))
                time.sleep(max(began + _SHORTEST_STEP_S - time.monotonic(), 0.0))
        finally:
            if self._commander and self._state:
                self._commander.close()

    def step(self, timeout: float) -> None:
        """Wait up to `timeout` [s] for commands, and do all that is then due."""
        self._node.wait(timeout)
        now = time.monotonic()
        if publishes := now >= self._states_due:
            self._states_due = max(self._states_due + self._period, now + self._period / 2)
        try:
            state = self._look()
            if publishes and state.tick != self._published_tick:
                self._published_tick = state.tick
                age = self._client.now() - state.time
                self._states.publish(state, time.time() - age)
            if self._commander:  # received only now, so that a wait for the daemon counts as age
                self._commander.step(state, self._node.receive())
        except (NoDaemon, Refused) as error:
            self._lose_daemon(error)
        self._refusals.flush()
        if now >= self._diagnostics_due:
            self._diagnostics_due = now + _DIAGNOSTICS_S
            self._report()

    def _look(self) -> State:
        state = self._commander.state() if self._commander else self._client.state()
        before = self._state
        if before is None or not 0 <= state.time - before.time <= _GAP_S:
            self._check_robot()
        if before is None:
            _log.info("The daemon is back.")
        self._state = state
        return state

    def _check_robot(self) -> None:
        known, model = self.robot.description, self._client.urdf()
        robot = self._client.describe()
        same_model = (model.urdf, model.shapes) == (self._model.urdf, self._model.shapes)
        if not same_model or _outline(robot) != _outline(known):
            raise ControlError(
                "The daemon now has another robot than ROS was told of. Start the bridge again.",
                code="wrong_robot",
            )

    def _lose_daemon(self, error: ControlError) -> None:
        if self._state is not None:
            _log.warning("Publishing no state until the daemon is back. %s", error.message)
        self._state = None
        if self._commander:
            self._commander.forget()
        for received in self._node.receive():
            self._refusals.add(received.topic, error)

    def _report(self) -> None:
        for topic in self._node.mismatched():
            unheard = "A publisher is not heard, for its QoS. Use ROS's default, which is reliable."
            self._refusals.add(topic, InvalidInput(unheard, code="bad_message"))
        name = self._node.full_name("controlsvc")
        status = diagnose(name, self.robot.description.name, self._state, self._refusals)
        header = ros.Header(ros.stamp_at(time.time()), "")
        self._diagnostics.publish(ros.DiagnosticArray(header, [status]))


def _outline(robot: Description) -> object:
    """What the bridge relies on. A daemon may come back with other limits, or at another rate."""
    groups = robot.by_group or {"": robot}
    return [(name, own.joint_names, own.tool, own.gripper) for name, own in groups.items()]
