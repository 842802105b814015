"""Puts a payload into the model. Centres are (3,) [m] in the URDF's tool frame."""

import numpy as np

from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.goals import unpacked
from controlsvc.runtime.intake import change_model


def lifting(group: GroupView, mass: float, center: Array) -> Array:
    """(n,): the torque that carries `mass` at `center`."""
    offset, task = unpacked(group.record.tool_offset), group.task
    x, y, z = task.rotation.dot((center - offset.position).dot(offset.rotation)).tolist()
    fx, fy, fz = (-mass * group.core.gravity).tolist()
    wrench = fx, fy, fz, y * fz - z * fy, z * fx - x * fz, x * fy - y * fx
    return np.asarray(np.dot(wrench, task.jacobian))


def added_by(group: GroupView, mass: float, center: Array) -> Array:
    """(n,): what this payload takes beyond the one that the model carries."""
    carried = group.control.payload.carried
    return lifting(group, mass, center) - lifting(group, carried.mass, carried.center)


def overload(group: GroupView, added: Array) -> tuple[int, float] | None:
    """The robot's joint that could not carry `added` (n,) too, and its load over its limit."""
    dynamics, max_torque = group.tree.dynamics, group.tree.tuning.max_torque
    loads = np.abs(dynamics.bias + added) / max_torque
    if loads.max() <= max(1.0, (np.abs(dynamics.bias) / max_torque).max()):
        return None
    return dynamics.first + int(loads.argmax()), float(loads.max())


def heaviest(group: GroupView, center: Array, share: float) -> float:
    """[kg] at `center` that load no joint beyond this `share` of its torque limit."""
    each, bare = (
        lifting(group, 1.0, center),
        group.tree.dynamics.bias + added_by(group, 0.0, center),
    )
    spare = share * group.tree.tuning.max_torque - bare * np.sign(each)
    return float((spare.clip(0.0) / (abs(each) + 1e-9))[group.control.spans].min())


def carry(group: GroupView, mass: float, center: Array) -> None:
    """Have the model carry this payload at once, with no step in torque."""
    payload = group.control.payload
    payload.declared.mass, payload.declared.center = mass, center
    payload.carried, payload.doubted = payload.declared, False
    change_model(group.core.array, group.in_tree)
