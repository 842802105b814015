"""A tree's records, filled in by hand, and what its table of barriers then allows."""

import numpy as np

from controlsvc.collision.survey import Lookout
from controlsvc.control.barriers import program
from controlsvc.control.barriers.table import clear_table, note_active
from controlsvc.control.group import Activity, GroupControl
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.layout import JOINTS
from controlsvc.mechanics.linalg import ldl_factor
from controlsvc.mechanics.records import BASE
from controlsvc.names import Limit

GAIN, BRAKING, PERIOD = 20.0, 7.0, 0.002
FIRST, GROUP = 2, 1
MASS = np.array([[2.0, 0.5, -0.3], [0.5, 1.5, 0.2], [-0.3, 0.2, 0.4]])


class Rig:
    """The robot's third to fifth joints, far from all limits. They slide a tool along x y z."""

    def __init__(self, mass=MASS, groups=1):
        three = {JOINTS: 3}
        self.tree = tree = Tree(sizes=three)
        self.groups = [GroupControl(sizes=three) for _ in range(groups)]
        self.tasks, self.lookout = [Task(sizes=three) for _ in range(groups)], Lookout(sizes=three)
        self.table, self.arm, self.tuning = tree.barriers, tree.dynamics, tree.tuning
        self.group, self.task, tuning = self.groups[-1], self.tasks[-1], tree.tuning
        self.arm.first, tree.first_group, self.arm.mass = FIRST, GROUP, mass
        self.arm.count = self.arm.members = self.table.joints = 3
        ldl_factor(self.arm.mass, 3, self.arm.mass_factor)
        self.table.mass, self.table.mass_factor = mass, self.arm.mass_factor
        tuning.period, tuning.barrier_gain, tuning.joint_braking = PERIOD, GAIN, BRAKING
        tuning.max_velocity, tuning.barrier_velocity, tuning.max_acceleration = 60.0, 50.0, 10.0
        tuning.max_torque, tuning.joint_lever = 1e4, (0.5, 0.3, 0.2)
        tree.range.lower, tree.range.upper, tree.observer.present = -np.inf, np.inf, True
        self.task.jacobian[:3], self.strongest = np.eye(3), np.full(3, 1e4)
        for group in self.groups:
            group.activity, group.tuning.max_speed = Activity.FREEDRIVE, 100.0
            group.tuning.speed, group.walls.braking = 100.0, 3.0
        clear_table(self.table, FIRST)

    def accelerate(self, wanted):
        """The acceleration that the program leaves of that which is `wanted`."""
        self.task.twist = self.task.jacobian @ self.arm.qd
        self.task.position = self.task.jacobian[:3] @ self.arm.q
        self.table.acceleration = self.tree.effort.torque = self.arm.mass @ wanted
        records = self.tree, self.groups, self.tasks, self.lookout
        self.left_to_daqp = program.build_program(*records, -self.strongest, self.strongest)
        if self.left_to_daqp:
            program.Solver(self.table).solve()
        return self.table.acceleration + self.table.change

    def allowed(self, joint):
        """Its least and its most acceleration."""
        table = self.table
        return np.array([table.least[joint], table.most[joint]]) + table.acceleration[joint]

    def acting(self):
        """Each limit that acts, with the joint or group that it is told of."""
        active = np.zeros(len(Limit), np.uint32)
        note_active(self.table, active)
        return {(limit, bit) for limit in Limit for bit in range(8) if active[limit] >> bit & 1}

    def row(self, entry):
        return self.table.rows[3 * (entry - 3) :][:3]

    def at_bound(self, entry):
        """Some acceleration that just keeps an entry, which must have no lower bound."""
        row, change = self.row(entry), np.array([0.7, -1.3, 0.4])
        assert self.table.least[entry] == -1e30
        change += row * (self.table.most[entry] - row @ change) / (row @ row)
        return self.table.acceleration + change

    def closing(self, gap, entry):
        """A `gap` as a function of q, and the speed and acceleration at which it closes while the
        arm just keeps an entry: by finite differences."""
        q, qd, qdd, h = self.arm.q.copy(), self.arm.qd, self.at_bound(entry), 1e-4
        before, now, after = (gap(q + qd * t + qdd * t * t / 2) for t in (-h, 0.0, h))
        return now, (before - after) / (2 * h), (2 * now - before - after) / h**2


def slides(rig, levers, room, qd=(0, 0, 0), oncoming=None):
    """Add a gap that each joint closes by its lever. With `oncoming`, it is to an obstacle."""
    rig.arm.qd, rig.lookout.brakes = qd, (2.0, 4.0)
    for i, lever in enumerate(levers):
        rig.arm.links[i].parent, rig.arm.bodies[i].axis[0] = i - 1, lever
    rig.arm.bodies[2].velocity[0] = np.dot(levers, qd)
    gap = rig.lookout.approaches[rig.lookout.count]
    gap.link, gap.other_link, gap.direction, gap.entry = FIRST + 2, BASE, (1, 0, 0), -1
    gap.room, gap.oncoming, gap.of_obstacle = room, oncoming or 0.0, oncoming is not None
    rig.lookout.count += 1
    return rig
