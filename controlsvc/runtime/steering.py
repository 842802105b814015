"""Sets what a group does in the next tick: which law, which target. It knows nothing of modes."""

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.estimation.blows import FIRM_TIME
from controlsvc.control.estimation.loads import DRIVEN
from controlsvc.control.group import Activity, Gains, Source
from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView

_HELD_BACK, _MOST_SAG = 0.01, 0.05  # [m] from the reference


class Steering:
    def __init__(self, group: GroupView) -> None:
        self.group = group
        self._control, self._task, self._tree = group.control, group.task, group.tree
        self._press, self._power = group.control.press, group.core.record.command.power
        self._force = group.task.external[:3]
        count = group.tree.dynamics.count
        self._joint_target, self._joint_reference = (
            motion.array.view(np.float64).reshape(3, -1)[:, :count]
            for motion in (group.tree.joint_target, group.tree.joint_reference)
        )
        self._posture = np.zeros(len(group.joints))
        # What loaded the tool, and how far that made it sag, when the last motion began.
        self._load, self._sags = np.zeros(3), (np.zeros(3), np.zeros(count))

    @property
    def held_back(self) -> bool:
        """Something keeps the arm from its reference: an obstacle, a load or a limit."""
        return self._control.push_share < 1.0 or self._control.gap > _HELD_BACK

    def begin(self, activity: Activity, source: Source = Source.BRAKE) -> None:
        """Carry on from the present reference, with no commanded wrench."""
        control = self._control
        recoupled = (control.source is Source.COUPLED) != (source is Source.COUPLED)
        self.end_press()
        if control.activity is Activity.TORQUE:  # fading a client's torque out would prolong it
            self._tree.effort.switched, self._tree.effort.step[:] = False, 0.0
        elif self._power[0] and (control.activity is not activity or recoupled):
            self._tree.effort.switched = True
        if control.source is Source.BRAKE and source is not Source.BRAKE:
            self._note_load()
        if control.source is not source or control.activity is not activity:
            control.stream.received, control.target = 0, control.reference
            np.copyto(self._joint_target, self._joint_reference, where=control.spans)
        if activity is Activity.CARTESIAN and source is not Source.BRAKE:
            self.take_up_posture()
        control.activity, control.source = activity, source

    def end_press(self) -> None:
        if self._press.count:
            self._let_go()

    def brake(self) -> None:
        """Slow to rest and hold, in the present space. An arm that is held back eases off."""
        if self.held_back or self._control.source is Source.COUPLED:  # whose spring is softer
            self._ease_off()
        self._hold_reference()

    def stay(self) -> None:
        """Hold the target that has been reached."""
        self._control.source = Source.BRAKE

    def give_up(self) -> None:
        """Hold where the arm is, short of its target."""
        self._ease_off()
        self._hold_reference()

    def start_here(self) -> None:
        """Put the reference where the arm is, and go on bearing what it bears."""
        self._start_from_arm(self._control.owns)
        self._note_load()

    def keep_posture(self) -> None:
        """Stop drawing the spare joints toward the posture in which Cartesian control began."""
        spans = self._control.spans
        self._tree.posture[spans] = self._tree.dynamics.q[spans]

    def choose_posture(self, q: Array | None) -> None:
        """Set the posture of the group's joints for the Cartesian motions to come."""
        self._control.has_posture = q is not None
        if q is None:
            self.keep_posture()
        else:
            self._posture[:] = q

    def take_up_posture(self) -> None:
        if self._control.has_posture:
            self._tree.posture[self.group.joints] = self._posture

    def catch(self) -> None:
        """Take over from a client's own law. It may have pressed on something."""
        self._let_go()
        self._start_from_arm(self._control.owns)
        self.begin(Activity.JOINT)

    def rest_on_contact(self, untouched: Array) -> None:
        """Hold here. A press that begins here counts from the external wrench `untouched` (6,)."""
        self.give_up()
        self._press.tare, self._press.touched_at = untouched, self._task.position

    def hold_joints(self, gains: Gains) -> None:
        """Brake from how the arm moves now, whatever the reference was, and with no fading."""
        control, tree = self._control, self._tree
        self.begin(Activity.JOINT)
        self._start_from_arm(control.spans)
        control.gains, control.settled = gains, False
        tree.effort.switched, tree.effort.step[:], tree.reopen = False, 0.0, True
        # A load may be driving the arm, and the torque that opposed it begins anew.
        if (abs(tree.dynamics.qd) > DRIVEN * tree.tuning.max_velocity).any():
            tree.firm_until = self.group.core.record.time + FIRM_TIME
        self._note_load()

    def _hold_reference(self) -> None:
        control = self._control
        self.begin(Activity.CARTESIAN if control.activity is Activity.CARTESIAN else Activity.JOINT)
        control.target = control.reference

    def _note_load(self) -> None:
        self._load[:] = self._force
        for sag, gap in zip(self._sags, self._gaps(), strict=True):
            sag[:] = gap if self._control.gap < _MOST_SAG else 0.0

    def _gaps(self) -> tuple[Array, Array]:
        """From the arm to its reference: the tool's position, and the joints that it owns."""
        joints = (self._tree.joint_reference.q - self._tree.dynamics.q) * self._control.owns
        return self._control.reference.position - self._task.position, joints

    def _ease_off(self) -> None:
        """Keep the sag of a load that was there before, or each time would sink the arm further."""
        tool, joints = (
            sag * np.clip(gap @ sag / (sag @ sag + 1e-12), 0.0, 1.0)  # what is left of it
            for sag, gap in zip(self._sags, self._gaps(), strict=True)
        )
        self._let_go()
        self._start_from_arm(self._control.owns)
        self._control.reference.position += tool
        self._tree.joint_reference.q += joints * self._control.owns

    def _start_from_arm(self, chosen: NDArray[np.bool_]) -> None:
        task, tool, joints = self._task, self._control.reference, self._tree.joint_reference
        dynamics, fastest = self._tree.dynamics, self._tree.tuning.max_velocity
        joints.q[chosen], joints.qdd[chosen] = dynamics.q[chosen], 0.0
        joints.qd[chosen] = np.clip(dynamics.qd, -fastest, fastest)[chosen]
        tool.position, tool.rotation, tool.twist = task.position, task.rotation, task.twist
        tool.acceleration[:] = 0.0

    def _let_go(self) -> None:
        """Forget the force that the motion met. Cancelling it would keep the contact pressed."""
        observer = self._tree.observer
        observer.residual -= (self._force - self._load) @ self._task.jacobian[:3]
        observer.cancelled[self._control.owns] = 0.0
        self._force[:], self._press.count = self._load, 0
