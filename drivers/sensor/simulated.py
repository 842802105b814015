"""A force sensor on a simulated robot."""

from collections import deque
from collections.abc import Callable

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.driver import Sample, SensorStatus
from controlsvc.pose import Array, Pose
from controlsvc.robot import build_description, build_model, carried_by, links_beyond

from ..plant import Plant
from ..plant.rolling.plant import RollingPlant
from .family import Reading

_LEVERS = np.array([1.0, 1.0, 1.0, 0.02, 0.02, 0.02])  # from a force's flaws to a moment's
_DRIFT_WAY = np.array([0.48, -0.6, 0.64, -0.6, 0.64, 0.48])
_SAME_TIME = 1e-9  # [s]


class SimulatedSensor:
    """Feels the weight and inertia of the links beyond it and of the true payload, a hand on the
    tool, surfaces, and a scene's contacts. Its flaws are `[sensors.NAME.simulation]`.

    Attributes, to make it fail:
        silent: it delivers nothing new.
        invalid: it reports an error.
        lie: from the (6,) reading that it should give to the one that it does.
    """

    def __init__(self, robot: Robot, name: str, plant: Plant) -> None:
        self.silent = self.invalid = False
        self.lie: Callable[[Array], Array] | None = None
        self._row, self._settings = (
            [*robot.settings.sensors].index(name),
            robot.settings.sensors[name],
        )
        index = [robot.sensor_row(group) for group in robot.groups].index(self._row)
        group, flaws, description = (
            robot.groups[index],
            self._settings.simulation,
            build_description(plant.robot),
        )
        self._plant, self._tool, self._joints = plant, plant.tools[index], list(group.joints)
        self._model, self._gravity = (
            build_model(robot.alone(group)),
            np.array(robot.settings.gravity),
        )
        poses = description.link_poses({})
        to_sensor = (poses[self._settings.frame] @ self._settings.pose).inverse()
        self._flange: Pose = to_sensor @ poses[group.tool]
        self._tool_frame: Pose = self._flange @ group.tool_offset.pose
        self._carried = carried_by(self._settings, description)
        self._scene = getattr(plant, "scene", None)
        beyond = links_beyond(self._settings, description)
        if self._scene is not None:
            from ..plant.scene.parts import Parts  # MuJoCo is optional

            for part in Parts(robot).by_name.values():  # a scene adds fingers that the URDF lacks
                beyond += [part.name] if part.parent in beyond and part.name not in beyond else []
        self._touching = [link for link in beyond if self._scene and link in self._scene.links]
        self._range = np.repeat([flaws.range_n, flaws.range_nm], 3)
        self._random = np.random.default_rng(self._row)
        self._on_its_way: deque[tuple[float, Reading]] = deque()
        self._reading, self._arrived_at = Reading((0.0,) * 6, SensorStatus.NONE), 0.0
        self._impulse, self._borne_for = np.zeros(3), 0.0  # of surfaces, since the last reading
        self._began: float | None = None
        self._time, self._twist = -np.inf, np.zeros(6)

    def mend(self) -> None:
        self.silent, self.invalid, self.lie = False, False, None

    def reseed(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, self._row])

    def bear(self, seconds: float) -> None:
        """Call after each of a plant's uneven steps: in a short one, a surface's force is rough."""
        self._impulse += seconds * self._tool.contact_force
        self._borne_for += seconds

    def measure(self, now: float) -> Reading | None:
        """Feel the plant, which is at `now`. Returns the newest reading that the delay lets out."""
        flaws, newest = self._settings.simulation, None
        if now > self._time:
            self._began = now if self._began is None else self._began
            due = now + min(flaws.delay_s, now - self._began)  # or it would begin with a silence
            error = flaws.noise_n * self._random.standard_normal(6)
            error += flaws.drift_n_s * (now - self._began) * _DRIFT_WAY
            wrench = self._settings.sign * self._load(now) + flaws.offsets + _LEVERS * error
            self._on_its_way.append((due, self._reported(wrench)))
        while self._on_its_way and self._on_its_way[0][0] <= now + _SAME_TIME:
            newest = self._on_its_way.popleft()[1]
        return None if self.silent else newest

    def read(self, now: float, sample: Sample) -> None:
        if (reading := self.measure(now)) is not None:
            self._reading, self._arrived_at = reading, now
        sample.wrenches[self._row], sample.wrench_statuses[self._row] = self._reading
        sample.wrench_ages[self._row] = now - self._arrived_at

    def _reported(self, wrench: Array) -> Reading:
        wrench = wrench if self.lie is None else self.lie(wrench)
        status = SensorStatus.SATURATED if (abs(wrench) > self._range).any() else SensorStatus.SOUND
        status = SensorStatus.INVALID if self.invalid or np.isnan(wrench).any() else status
        return Reading(np.nan_to_num(wrench).clip(-self._range, self._range).tolist(), status)

    def _load(self, now: float) -> Array:
        """(6,): what the tool's side exerts on the sensor, in its axes and about its origin."""
        plant, tool, carried = self._plant, self._tool, self._carried
        q, qd = plant.link_q[self._joints], plant.link_qd[self._joints]
        if not np.isfinite(q + qd).all():
            return np.full(6, np.nan)
        pose, twist = self._model.pose(q), self._model.twist(q, qd)
        if isinstance(plant, RollingPlant):
            pose, twist = plant.in_world(pose, twist)
        change, self._time, self._twist = (twist - self._twist) / (now - self._time), now, twist
        # From here on in the sensor's axes: a row times `axes` is turned into them.
        axes, tip = pose.rotation @ self._tool_frame.rotation.T, self._tool_frame.position
        spin, (speeding, turning) = twist[3:] @ axes, change.reshape(2, 3) @ axes
        pressed = self._impulse / self._borne_for if self._borne_for else tool.contact_force
        self._impulse, self._borne_for = np.zeros(3), 0.0
        force = (tool.external_wrench[:3] + pressed) @ axes
        moment = tool.external_wrench[3:] @ axes + _cross(tip, force)
        inertia = plant.flaws.mass_scale * carried.inertia
        moment -= inertia @ turning + _cross(spin, inertia @ spin)
        masses = [(plant.flaws.mass_scale * carried.mass, carried.center)]
        if tool.payload.mass_kg:
            held = self._flange.position + self._flange.rotation @ tool.payload.center_m
            masses.append((tool.payload.mass_kg, held))
        pulls = []
        for mass, center in masses:
            lever = center - tip
            acceleration = speeding + _cross(turning, lever) + _cross(spin, _cross(spin, lever))
            pulls.append((center, mass * (self._gravity @ axes - acceleration)))
        if self._scene is not None and self._touching:
            for contact in self._scene.contacts(self._touching):
                if contact.second not in self._touching:
                    place = tip + (contact.position - pose.position) @ axes
                    pulls.append((place, contact.force @ axes))
        for place, pull in pulls:
            force, moment = force + pull, moment + _cross(place, pull)
        return np.concatenate((force, moment))


def simulated_sensors(robot: Robot, plant: Plant) -> dict[str, SimulatedSensor]:
    return {name: SimulatedSensor(robot, name, plant) for name in robot.settings.sensors}


def _cross(a: Array, b: Array) -> Array:
    """A twentieth of the time that numpy's takes."""
    (ax, ay, az), (bx, by, bz) = a.tolist(), b.tolist()
    return np.array((ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx))
