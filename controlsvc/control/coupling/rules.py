"""Works out a group's gains for while it is coupled."""

import numpy as np

from controlsvc.control.coupling.pair import Spring
from controlsvc.control.tuning import JointTuning
from controlsvc.pose import Array

# A spring that is late by T takes as much damping as its stiffness times T. This many periods
# are twice the usual delay.
_DELAY, _QUICKEST = 8.0, 40.0  # the latter [1/s]
_IN_LOOP = 0.06  # of the damping that would stop a joint within a period


def tune_spring(spring: Spring, tuning: JointTuning, mass: Array) -> None:
    """`mass` is H at home. Only a joint whose drive cannot damp is damped from the loop."""
    stopping = 1.0 / (np.diag(np.linalg.inv(mass)) * tuning.period)
    in_drive, count = np.minimum(tuning.firm_damping, stopping), len(stopping)
    spring.rate = min(1.0 / (_DELAY * tuning.period), _QUICKEST)
    spring.in_drive[:count] = in_drive
    spring.damping[:count] = np.where(in_drive, in_drive, _IN_LOOP * stopping)
    spring.stiffness[:] = spring.rate * spring.damping
