"""A whole driver, in which a simulation stands in for an arm's SDK."""

import numpy as np

from controlsvc.driver import Driver, DriverInfo
from controlsvc.robot import build_model


class AcmeSim(Driver):
    def open(self):
        self.model, self.then, self.on = build_model(self.robot), None, False
        self.q = self.robot.per_joint("rest").copy()
        self.qd, self.torque = np.zeros((2, len(self.q)))
        self.model.forward_dynamics(self.q, self.qd, self.torque)  # compiles it before the loop
        no_gains = (0.0,) * len(self.q)
        return DriverInfo(max_stiffness=no_gains, max_damping=no_gains)

    def read(self, now, sample):
        if self.on:
            torque = self.torque - self.robot.per_joint("viscous") * self.qd
            self.qd += (now - self.then) * self.model.forward_dynamics(self.q, self.qd, torque)
            self.q += (now - self.then) * self.qd
        self.then = now
        sample.q[:], sample.qd[:], sample.torque[:] = self.q, self.qd, self.torque
        sample.powered[:] = self.on

    def write(self, now, command):
        self.on = bool(command.power[0])
        self.torque[:] = command.torque if self.on else 0.0
        self.qd *= self.on  # brakes

    def close(self):
        pass
