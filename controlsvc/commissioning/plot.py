"""One figure of a fit: measured against predicted torque, on the motion that it did not see."""

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from controlsvc.commissioning.identification import Identified
from controlsvc.commissioning.torques import HeldOut
from controlsvc.config.schema import Robot
from controlsvc.errors import escaped

_PAUSE = 4  # points' worth of blank, between stretches of motion


def draw(robot: Robot, result: Identified, held_out: HeldOut) -> Figure:
    """A row a joint: the torques in time, and the predicted ones over the measured."""
    steps = np.diff(held_out.time)
    spacing = float(np.median(steps)) if len(steps) else 1.0
    breaks = np.repeat(np.flatnonzero(steps > 1.5 * spacing) + 1, _PAUSE)
    measured, before, after = (
        np.insert(torque, breaks, np.nan, axis=0)
        for torque in (held_out.measured, held_out.before, held_out.after)
    )
    time, count = spacing * np.arange(len(measured)), len(result.joint_names)
    with rc_context({"text.parse_math": False, "font.size": 9}):  # a $ in a name stays one
        figure = Figure(figsize=(12, 1 + 1.6 * count), layout="constrained")
        rows = figure.subplots(count, 2, squeeze=False, sharey="row", width_ratios=(5, 1))
        for name, was, now, (course, cloud) in zip(
            result.joint_names, result.error_before, result.error_after, rows, strict=True
        ):
            index = robot.joint_names.index(name)
            course.plot(time, measured[:, index], color="#a1a1aa", lw=3, label="measured")
            for torque, color, label in (before, "#f0a04b", "before"), (after, "#2f6fd0", "fitted"):
                course.plot(time, torque[:, index], color=color, lw=1, label=label)
                cloud.plot(measured[:, index], torque[:, index], ".", color=color, ms=2)
            cloud.axline((0, 0), slope=1, color="black", lw=0.5)
            unit = "N" if robot.joints[index].prismatic else "N m"
            title = f"{escaped(name)[:60]}: off by {was:.3g} {unit} before, and {now:.3g} fitted"
            course.set_title(title, loc="left", fontsize=9)
            course.set(ylabel=unit, xlim=(0, spacing * max(len(time), 1)))
        rows[-1, 0].set_xlabel("Held-out motion, joined up [s]. Blank where a joint may stick.")
        rows[-1, 1].set_xlabel("Measured")
        rows[0, 1].set_title("Predicted", fontsize=9)
        figure.legend(handles=rows[0, 0].lines, loc="outside upper right", ncols=3, frameon=False)
        figure.suptitle(escaped(robot.settings.name), x=0.01, ha="left", fontweight="bold")
    return figure
