"""A rolling base's records, filled in by hand."""

import numpy as np

from controlsvc.control.tree import Tree
from controlsvc.layout import JOINTS
from controlsvc.mechanics.wheels import MOTORS, add_caster, add_wheel, place_wheels
from controlsvc.runtime.rolling import traction
from controlsvc.runtime.rolling.record import Base

PERIOD, RADIUS, TRACK, DAMPING = 0.01, 0.1, 0.5, 2.0


class Cart:
    """On a left and a right wheel, or on two casters. No limit is near."""

    def __init__(self, casters=False, by_velocity=False):
        count, self.coordinates = (4, 3) if casters else (2, 2)
        self.base = base = Base(sizes={MOTORS: count, JOINTS: count})
        self.tree = tree = Tree(sizes={JOINTS: self.coordinates})
        for side in 1, -1:
            if casters:
                add_caster(base.wheels, (0.2 * side, 0.3 * side), RADIUS, 0.04, 0.01)
            else:
                add_wheel(base.wheels, (0.0, side * TRACK / 2), RADIUS)
        base.coordinates, base.by_velocity = self.coordinates, by_velocity
        self.tuning, self.command, self.odometry = base.tuning, base.command, base.odometry
        for limit in "max_velocity", "max_torque", "max_torque_rate", "max_acceleration":
            setattr(self.tuning, limit, 1e12)
        self.tuning.drive_damping, tree.tuning.max_torque = DAMPING, 1e9
        tree.tuning.period, tree.tuning.longest_step = PERIOD, 3 * PERIOD
        self.odometry.time, tree.tuning.joint_braking = 5.0, 1.0
        self.odometry.angles, command = np.linspace(0.4, 1.9, count), base.command
        self.sent = command.torque, command.velocity, command.stiffness, command.damping
        for row in self.sent:
            row[:] = 7.0

    def drive(self, force=(0.0, 0.0, 0.0), dt=PERIOD, age=0.0):
        assert traction.drive_wheels(self.base, self.tree, np.array(force), 5.0 + age, dt)
        return self.command.torque

    def brake(self, dt=PERIOD, counting=True):
        self.odometry.q += counting * dt * self.odometry.qd
        with np.errstate(divide="ignore"):
            traction.brake_wheels(self.base, self.tree, np.float64(dt))
        return self.command.torque.tolist(), self.command.damping.tolist()

    def rates(self, later=0.0, age=0.0):
        """(4, 3): the casters' motors' rates for each of the world's x, y and yaw, `later` [s]."""
        place_wheels(self.base.wheels, self.odometry.angles + self.odometry.qd * (later + age))
        yaw = self.tree.dynamics.q[2] + self.tree.dynamics.qd[2] * later
        turn = [[np.cos(yaw), np.sin(yaw), 0], [-np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]]
        return np.array([motor.rate for motor in self.base.wheels.motors]) @ turn
