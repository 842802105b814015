"""Logs of an arm whose figures are known, with torques from Pinocchio."""

from dataclasses import dataclass, replace

import numpy as np
import pinocchio

from controlsvc.robot import load_robot

ROBOT = load_robot("yam")
COULOMB = np.array([0.5, 0.45, 0.4, 0.1, 0.08, 0.07])
VISCOUS = np.array([0.2, 0.3, 0.25, 0.05, 0.04, 0.03])
ARMATURE = np.array([0.05, 0.06, 0.045, 0.004, 0.003, 0.003])
_MIDDLE, _SWING = [0, 1.4, 1.3, -0.2, 0, 0], np.array([1, 0.8, 0.8, 0.9, 0.9, 1])
_STEP = 1e-3  # [s] of the differences


def _heavier_model():
    model = pinocchio.buildModelFromXML(ROBOT.urdf.decode())
    assert tuple(model.names)[1:] == ROBOT.joint_names
    for joint, scale in enumerate((1.0, 1.2, 0.9, 1.1, 1.15, 1.25), start=1):
        body = model.inertias[joint]
        centre = body.lever + np.array([0.004, -0.003, 0.005])
        model.inertias[joint] = pinocchio.Inertia(scale * body.mass, centre, body.inertia)
    return model


_MODEL = _heavier_model()
_DATA = _MODEL.createData()


def link_torques(q, qd=None, qdd=None):
    still = np.zeros_like(q)
    states = zip(q, still if qd is None else qd, still if qdd is None else qdd, strict=True)
    return np.array([pinocchio.rnea(_MODEL, _DATA, *state).copy() for state in states])


@dataclass(frozen=True)
class Readings:
    time: np.ndarray
    q: np.ndarray
    torque: np.ndarray
    link_q: np.ndarray

    def rows(self, which):
        return Readings(self.time[which], self.q[which], self.torque[which], self.link_q[which])

    def times(self, **factors):
        return replace(self, **{key: getattr(self, key) * by for key, by in factors.items()})

    def text(self, parts=("q", "torque"), prefix=""):
        header = ["time", *(f"{prefix}{n}.{part}" for part in parts for n in ROBOT.joint_names)]
        table = np.column_stack([self.time, *(getattr(self, part) for part in parts)])
        lines = (",".join(f"{value:.6f}" for value in row) for row in table)
        return "\n".join([",".join(header), *lines, ""])


def logged(
    time,
    *,
    load_friction=0.2,
    stiffness=np.inf,
    play=0.0,
    gain=1.0,
    motors=None,
    swing=1.0,
    in_step=False,
    seed=0,
):
    """Each link follows three sines. `motors` are rows of ratios, coulomb, viscous and armature."""
    random = np.random.default_rng(seed)
    rates = random.uniform([[0.3], [0.8], [1.6]], [[0.6], [1.3], [2.6]], (3, 1 if in_step else 6))
    phases, sizes = random.uniform(0, 6, rates.shape), swing * _SWING * [[0.6], [0.28], [0.12]]

    def link_and_motor(at):
        angles = rates * at[:, None, None] + phases
        x = _MIDDLE + (sizes * np.sin(angles)).sum(axis=1)
        xd, xdd = (
            (sizes * rates**order * np.sin(angles + order * np.pi / 2)).sum(1) for order in (1, 2)
        )
        load = link_torques(x, xd, xdd)
        return x, load, x + load / stiffness

    link_q, load, q = link_and_motor(time)
    earlier, later = (link_and_motor(time + step)[2] for step in (-_STEP, _STEP))
    qd, qdd = (later - earlier) / (2 * _STEP), (later - 2 * q + earlier) / _STEP**2
    torque = load + (COULOMB + load_friction * np.abs(load)) * np.sign(qd)
    torque += VISCOUS * qd + ARMATURE * qdd
    for ratios, coulomb, viscous, armature in motors or ():
        own = coulomb * np.sign(qd @ ratios) + (viscous * qd + armature * qdd) @ ratios
        torque += np.outer(own, ratios)
    noise = random.normal(size=q.shape) * 0.002 * ROBOT.per_joint("max_torque")
    q = np.round((q + play / 2 * np.sign(load)) / 2e-4) * 2e-4
    return Readings(time, q, gain * torque + noise, link_q)
