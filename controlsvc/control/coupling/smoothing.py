"""A velocity's derivative, smooth enough to be fed forward."""

from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint
from controlsvc.pose import Array


class Derivative(Layout):
    last: PerJoint  # velocity
    rough: PerJoint
    smooth: PerJoint


@kernel
def derive(derivative: Derivative, velocity: Array, count: int, lag: float, dt: float) -> None:
    """Take in `velocity` (n,). The result trails by `lag` [s]."""
    share, rough = dt / (0.5 * lag + dt), derivative.rough
    for i in range(count):
        rough[i] += share * ((velocity[i] - derivative.last[i]) / dt - rough[i])
        derivative.smooth[i] += share * (rough[i] - derivative.smooth[i])
        derivative.last[i] = velocity[i]
