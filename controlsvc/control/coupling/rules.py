"""Works out a group's gains for while it is coupled."""

import numpy as np

from controlsvc.control.coupling.pair import Spring
from controlsvc.control.tree import Tree
from controlsvc.pose import Array

K = dict(
    periods=8.0,
    rate=40.0,
    loop=0.06,
    most=0.0,
    cap=1e9,
    lead=0.0,
    light=0.0,
    slope=2.0,
    bear=1.0,
    soft=0.2,
    unlearn=0.5,
    damp=1.5,
    fed=0.8,
    fslide=0.1,
    nudge=0.6,
    lost=0.9,
    lean=0.5,
    dead=0.01,
    ff=1.0,
    tled=0.02,
    tfol=0.015,
    blows=False,
)


def tune_spring(spring: Spring, tree: Tree, mass: Array) -> None:
    """Also chooses the drives' damping. `mass` is H at home."""
    tuning, lightest = tree.tuning, 1.0 / np.diag(np.linalg.inv(mass))
    count, rate = len(lightest), 1.0 / tuning.period
    in_drive = tree.given.damping = np.minimum(tuning.firm_damping, K["cap"] * lightest * rate)
    in_loop = K["loop"] * rate * lightest
    in_loop = np.where(in_drive, np.minimum(in_loop, K["most"] * in_drive), in_loop)
    spring.rate = min(rate / K["periods"], K["rate"])
    spring.damping[:count] = in_drive + in_loop
    spring.stiffness[:] = spring.rate * spring.damping
