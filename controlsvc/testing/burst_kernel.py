"""Many ticks of the controller and the `sim` driver in one compiled call, while Python has no part
in them. They are the kernels of a single tick, and give the same numbers."""

import numpy as np
from numpy.typing import NDArray

from controlsvc.jit import kernel
from controlsvc.jit.extras import Extra
from controlsvc.layout import Rows
from controlsvc.mechanics.surfaces import SurfaceRecord
from controlsvc.pose import Array
from controlsvc.runtime.core import Core
from controlsvc.runtime.tick import plan, send, sense
from controlsvc_drivers.plant.gear_train import GearTrain
from controlsvc_drivers.plant.geared_stepping import integrate_geared
from controlsvc_drivers.plant.ideal_drives import (
    IdealDrives,
    move_fingers,
    read_drives,
    take_oldest,
    write_drives,
)
from controlsvc_drivers.plant.stepping import integrate
from controlsvc_drivers.plant.tree import Tree

LONGEST_BURST = 1000
ALARM = -1

# The very machine code that Python calls. Compiled into this kernel, it would round differently.
TICK, PLANT, GEARED_PLANT = Extra(), Extra(), Extra()
for _each in sense, plan, send:
    TICK.defer(_each)
PLANT.defer(integrate)
GEARED_PLANT.defer(integrate_geared)


@kernel
def run_ticks(
    cores: Rows[Core],
    lent: Rows[IdealDrives],
    trees: Rows[Tree],
    trains: Rows[GearTrain] | None,
    surfaces: Rows[SurfaceRecord],
    table: Array,
    plays: Array,
    on_tools: Array,
    modes: NDArray[np.uint8],
    scratch: Array,
    after: int,
    count: int,
    missed: int,
    period: float,
    finger_speed: float,
) -> tuple[int, int]:
    """Run the `count` ticks `after` so many periods. `scratch` is (2, LONGEST_BURST + 1).

    Returns how many it began, and how the last is left: whole (0), after a `sense` that raised
    an ALARM, or after a `plan` that returned this.
    """
    drives, record, times, travels = lent[0], cores[0].record, scratch[0], scratch[1]
    # In loops of their own, so that they are rounded as Python rounds them.
    for k in range(count + 1):
        times[k] = (after + k) * period
    for k in range(1, count + 1):
        travels[k] = finger_speed * (times[k] - times[k - 1])
    for k in range(1, count + 1):
        _advance(trees, trains, surfaces, table, plays, on_tools, modes, times[k] - times[k - 1])
        move_fingers(drives, travels[k])
        take_oldest(drives, table)
        read_drives(drives, table, record.sample)
        if sense(cores, times[k], missed):
            return k, ALARM
        unsolved = plan(cores)  # numba cannot type this as := in the condition
        if unsolved:
            return k, unsolved
        send(cores)
        write_drives(drives, record.command)
    return count, 0


@kernel
def _advance(
    trees: Rows[Tree],
    trains: Rows[GearTrain] | None,
    surfaces: Rows[SurfaceRecord],
    table: Array,
    plays: Array,
    on_tools: Array,
    modes: NDArray[np.uint8],
    seconds: float,
) -> None:
    if trains is None:
        integrate(trees, surfaces, table, on_tools, modes, seconds)
    else:
        integrate_geared(trees, trains, surfaces, table, plays, on_tools, modes, seconds)
