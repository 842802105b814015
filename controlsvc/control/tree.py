"""A tree: groups that share joints, or one group alone. Each has its own H, estimate and program,
so that independent arms cost no more together than apart."""

from typing import Annotated

from controlsvc.control.barriers.direct import ActiveSet
from controlsvc.control.barriers.joint import JointRange
from controlsvc.control.barriers.linkage import LinkageLimits
from controlsvc.control.barriers.table import BarrierTable
from controlsvc.control.calming import Calming
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.estimation.gears import Gears
from controlsvc.control.estimation.jam import Jam
from controlsvc.control.estimation.loads import SoundLoads
from controlsvc.control.estimation.observer import Observer
from controlsvc.control.estimation.pace import Pace
from controlsvc.control.estimation.readings import Readings
from controlsvc.control.estimation.reversal import Reversal
from controlsvc.control.estimation.ringing import Ringing
from controlsvc.control.laws.effort import Effort
from controlsvc.control.laws.fallback import Fallback
from controlsvc.control.laws.given import GivenLaw
from controlsvc.control.laws.release import Release
from controlsvc.control.references.motion import JointMotion
from controlsvc.control.tuning import JointTuning
from controlsvc.layout import GROUPS, Layout, PerJoint, Rows


class Tree(Layout):
    first_group: int  # its groups and their tasks are these of the robot's, as a range
    end_group: int
    tuning: JointTuning
    dynamics: Dynamics
    readings: Readings
    pace: Pace
    observer: Observer
    sound_loads: SoundLoads
    reversal: Reversal
    jam: Jam
    gears: Gears
    ringing: Ringing
    calming: Calming
    blind: bool  # the readings are overdue, so this tick counts as missed
    misled: bool  # the last torque was for a reading or a payload that has proved false
    firm_until: float  # the drives damp as hard as they may, after a blow
    driven_until: float  # the barriers allow for a client's torque
    unled_until: float  # and for no stiff law leading the arm meanwhile
    reopen: bool  # make room in the limits for where the arm is
    added_weight: PerJoint  # by the latest change of the model
    joint_target: JointMotion  # of a stream
    joint_reference: JointMotion
    posture: PerJoint
    given: GivenLaw
    effort: Effort
    releases: Annotated[Rows[Release], GROUPS]
    fallback: Fallback
    range: JointRange
    linkage_limits: LinkageLimits
    barriers: BarrierTable
    active_set: ActiveSet
