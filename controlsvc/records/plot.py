"""One figure of a record: modes, tracking, torques, external force and timing."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from controlsvc.errors import InvalidInput, escaped
from controlsvc.pose import Array
from controlsvc.protocol.description import Description, known_group
from controlsvc.records.reader import Record

_ROBOT_FIELDS = (
    *("fault_code", "fault_count", "command_torque", "sample_torque"),
    *("missed_ticks", "lateness", "compute_time"),
)
_GROUP_FIELDS = ("mode", "pose", "reference_pose", "external_wrench")
_HEIGHTS = (0.3, 2, 2, 2.6, 1.5, 1.8)
_BINS = 1500  # about one a pixel
_MOST_FAULT_LABELS = 12
_AXIS_COLORS = ("#d1495b", "#2a9d5c", "#2f6fd0")
_MODE_COLORS = {
    "disabled": "#d4d4d8",
    "hold": "#a7d8b9",
    "cartesian": "#6fa3ea",
    "joint": "#b79ce8",
    "freedrive": "#6fd3d0",
    "torque": "#e89ccb",
    "fault": "#e5484d",
    "lowering": "#f4b860",
}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a name stays one
    "font.size": 9,
    "lines.linewidth": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8ec",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.labelspacing": 0.25,
}


def fields(robot: Description, group: str | None = None) -> list[str]:
    """What `draw` needs of a record of `robot`. Raises InvalidInput."""
    own = (_column(name, field) for name in _groups(robot, group) for field in _GROUP_FIELDS)
    return [*_ROBOT_FIELDS, *own]


def draw(
    record: Record, start: float = 0.0, end: float = np.inf, group: str | None = None
) -> Figure:
    """A record from `start` to `end` [s] after its first tick: one `group`, or all side by side."""
    robot, elapsed = record.description, record["time"] - record["time"][0]
    first, last = np.searchsorted(elapsed, start), np.searchsorted(elapsed, end, "right")
    if not start < end or last - first < 2:
        raise InvalidInput(
            f"Fewer than two ticks lie between {start:g} and {end:g} s. The record runs from "
            f"0 to {elapsed[-1]:.3f} s."
        )
    names = _groups(robot, group)
    with rc_context(_STYLE):
        figure = Figure(figsize=(3 + 8 * len(names), 9.5), layout="constrained")
        columns = figure.subplots(
            len(_HEIGHTS), len(names), sharex=True, squeeze=False, height_ratios=_HEIGHTS
        ).T
        for name, panels in zip(names, columns, strict=True):
            _Column(record, name, elapsed, slice(first, last)).draw(panels)
        figure.align_ylabels()
        title = f"{escaped(robot.name)}: {last - first:,} ticks at {robot.rate_hz:g} Hz"
        figure.suptitle(title, x=0.01, ha="left", fontweight="bold", fontsize=11)
    return figure


def _groups(robot: Description, group: str | None) -> tuple[str, ...]:
    return (robot.groups or ("",)) if group is None else (known_group(group, robot.groups),)


def _column(group: str, field: str) -> str:
    return f"{group}_{field}" if group else field


def envelope(time: Array, values: Array, bins: int = _BINS) -> tuple[Array, Array]:
    """A line cut to the lowest and the highest point of each bin, so that no spike hides."""
    size = -(-len(values) // bins)
    if size <= 2:
        return time, values
    rows = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    blank = np.isnan(rows)
    picks = np.where(blank, np.inf, rows).argmin(1), np.where(blank, -np.inf, rows).argmax(1)
    chosen = (np.sort(picks, axis=0) + size * np.arange(len(rows))).T.ravel()
    chosen = chosen.clip(max=len(values) - 1)
    return time[chosen], values[chosen]


class _Column:
    """One group's panels. The faults and the timing in them are the whole robot's."""

    def __init__(self, record: Record, group: str, elapsed: Array, rows: slice) -> None:
        self._record, self._group, self._time = record, group, elapsed[rows]
        self._data = {name: record[name][rows] for name in ("tick", *_ROBOT_FIELDS)}
        self._data |= {name: record[_column(group, name)][rows] for name in _GROUP_FIELDS}

    def draw(self, panels: NDArray[Any]) -> None:
        modes, position, error, torque, force, timing = panels
        self._draw_modes(modes)
        self._draw_position(position)
        self._draw_error(error)
        self._draw_torques(torque)
        self._draw_force(force)
        self._draw_timing(timing)
        self._mark_events(panels)
        timing.set(xlabel="Time [s]", xlim=self._time[[0, -1]])
        modes.set_title(escaped(self._group), loc="left", fontweight="bold", fontsize=10)

    def _line(self, panel: Axes, values: NDArray[Any], **style: Any) -> Line2D:
        finite = np.where(np.isfinite(values), values, np.nan)
        return panel.plot(*envelope(self._time, finite), **style)[0]

    def _draw_modes(self, panel: Axes) -> None:
        mode, time = self._data["mode"], self._time
        starts = np.flatnonzero(np.diff(mode, prepend=-1))
        spans = np.column_stack([time[starts], np.diff(time[starts], append=time[-1])])
        keys = []
        for number in np.unique(mode).tolist():
            name = self._record.labels[_column(self._group, "mode")].get(number, str(number))
            color = _MODE_COLORS.get(name, "black")
            panel.broken_barh(spans[mode[starts] == number].tolist(), (0, 1), color=color, lw=0)
            keys.append(Patch(color=color, label=name))
        panel.set(ylim=(0, 1))
        panel.set_axis_off()
        panel.legend(
            handles=keys, ncols=len(keys), loc="lower right", bbox_to_anchor=(1, 1), borderpad=0
        )

    def _draw_position(self, panel: Axes) -> None:
        keys = {}
        for axis, color in enumerate(_AXIS_COLORS):
            keys["xyz"[axis]] = self._line(panel, self._data["pose"][:, axis], color=color, lw=1.6)
            target = self._data["reference_pose"][:, axis]
            reference = self._line(panel, target, color="black", lw=0.6, dashes=(5, 4))
        _label(panel, "Tool position [m]", keys | {"reference": reference})

    def _draw_error(self, panel: Axes) -> None:
        pose, reference = self._data["pose"], self._data["reference_pose"]
        distance = np.linalg.norm(pose[:, :3] - reference[:, :3], axis=1)
        cosine = np.abs(np.einsum("ij,ij->i", pose[:, 3:], reference[:, 3:]))
        angle = 2 * np.arccos(cosine.clip(max=1.0))
        keys = {
            "position [mm]": self._line(panel, 1e3 * distance, color="#2f6fd0", zorder=2.1),
            "orientation [mrad]": self._line(panel, 1e3 * angle, color="#f0b35a", lw=0.7),
        }
        panel.set_ylim(bottom=0)
        _label(panel, "Tracking error", keys)

    def _draw_torques(self, panel: Axes) -> None:
        robot = self._record.description
        own = robot.by_group.get(self._group, robot)
        colors = [colormaps["tab10"](i) for i in range(10)] + ["black", "navy"]
        keys = {}
        for name, color in zip(own.joint_names, cycle(colors)):
            joint = robot.joint_names.index(name)
            measured = self._data["sample_torque"][:, joint]
            self._line(panel, measured, color=color, lw=2.5, alpha=0.22)
            commanded = self._data["command_torque"][:, joint]
            keys[escaped(name)[:24]] = self._line(panel, commanded, color=color)
        keys["pale: measured"] = Line2D([], [], color="gray", lw=2.5, alpha=0.3)
        _label(panel, f"Torque [N m{' or N' if any(own.prismatic) else ''}]", keys)

    def _draw_force(self, panel: Axes) -> None:
        keys = {
            "xyz"[axis]: self._line(panel, self._data["external_wrench"][:, axis], color=color)
            for axis, color in enumerate(_AXIS_COLORS)
        }
        _label(panel, "External force [N]", keys)

    def _draw_timing(self, panel: Axes) -> None:
        period, missed = 1e6 / self._record.description.rate_hz, self._data["missed_ticks"]
        lateness, compute_time = 1e6 * self._data["lateness"], 1e6 * self._data["compute_time"]
        keys = {
            "wake-up lateness": self._line(panel, lateness, color="#52525b", lw=0.6),
            "time in the tick": self._line(panel, compute_time, color="#2f6fd0", lw=0.6, alpha=0.6),
            "period": panel.axhline(period, color="black", lw=0.6, dashes=(5, 4)),
        }
        stalls = self._time[1:][np.diff(missed) > 0]
        keys[f"missed ticks: {missed[-1] - missed[0]:,}"] = panel.plot(
            stalls, np.full(len(stalls), period), "|", color=_MODE_COLORS["fault"], ms=7
        )[0]
        panel.set_yscale("log")
        panel.set_ylim(bottom=1, top=max(2 * period, panel.get_ylim()[1]))
        panel.yaxis.set_major_formatter("{x:,.0f}")
        panel.minorticks_off()
        _label(panel, "Timing [µs]", keys)

    def _mark_events(self, panels: NDArray[Any]) -> None:
        time, red = self._time, _MODE_COLORS["fault"]
        for row in np.flatnonzero(np.diff(self._data["tick"]) > 1):
            for panel in panels:
                panel.axvspan(time[row], time[row + 1], color="#f1f1f3", zorder=3, lw=0)
            _note(panels[2], time[row + 1], "not recorded", "gray")
        faults = np.flatnonzero(np.diff(self._data["fault_count"])) + 1
        for row in faults[:_MOST_FAULT_LABELS]:
            for panel in panels[1:]:
                panel.axvline(time[row], color=red, lw=0.8)
            code = self._record.labels["fault_code"].get(self._data["fault_code"][row], "fault")
            _note(panels[2], time[row], code, red)


def _label(panel: Axes, quantity: str, keys: dict[str, Line2D]) -> None:
    panel.set_ylabel(quantity)
    panel.legend(keys.values(), keys.keys(), loc="upper left", bbox_to_anchor=(1, 1))


def _note(panel: Axes, time: float, text: str, color: str) -> None:
    where = panel.get_xaxis_transform()
    panel.text(time, 0.98, text, transform=where, color=color, rotation=90, ha="right", va="top")
