"""Two arms that carry a box by friction alone, on MuJoCo.

trial = facing(BoxTrial())
trial.put_box(mass=1.0)
...  # squeeze it
trial.let_go()
"""

import math
from functools import partial
from typing import Any, Literal, NamedTuple
from unittest.mock import patch
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import mujoco
import numpy as np

from benchmarks.scenarios import Trial, shifted, sides
from controlsvc import Pose
from controlsvc.pose import Array
from controlsvc.robot import Robot
from controlsvc_drivers.plant import Flaws, on_mujoco
from controlsvc_drivers.plant.as_mjcf import STIFF_IMPEDANCE, STIFF_REFERENCE, _body, _text

PAD_STIFFNESS = 1e5  # [N/m] of each pad, when it lies flat
PAD_SIDE_M = 0.04
BOX_SIDE_M = 0.12  # of the two faces that the pads press on
STAND_FRICTION = 0.2
APART_M = 0.28

# MuJoCo lets a contact creep unless its friction is hard, and pushes one that slips apart unless
# its normal impedance is low. So the pads are plain springs, with friction that is far harder.
_PAD_IMPEDANCE = 0.1
_FRICTION_HARDNESS = "1e5"
_GRIP = "0 -200"  # within the cone a slip dies away at this rate [1/s]; at 1000 it chatters
_STUD_RADIUS_M = 0.005
_STUDS = [(x, z) for x in (-1, 1) for z in (-1, 1)]
_DROP_M = 1.0

# The second arm's joints, and the signs that mirror them for the first.
_POSTURES = {
    "openarm_bimanual": ((0.4, 0.44, -0.2, 1.58, 0.0, 0.16, 0.05), (-1, -1, -1, 1, -1, -1, -1))
}


class _Box(NamedTuple):
    pose: Pose  # as it was put in
    width: float
    mass: float
    friction: float
    pads: list[Pose]  # each in its tool's frame, with y into the box


class BoxPlant(on_mujoco.MujocoPlant):
    """The box is the last body, so the robot's joints keep their numbers."""

    def __init__(self, robot: Robot, flaws: Flaws, base_error: Array) -> None:
        self.base_error = base_error
        self._box: _Box | None = None
        super().__init__(robot, flaws)

    def put_box(self, box: _Box | None) -> None:
        self._box = box
        self._build_anew()

    def let_go(self) -> None:
        self.data.mocap_pos[0, 2] = self._present().pose.position[2] - _DROP_M

    def squeeze(self) -> Array:
        forces, data = np.zeros(2), self.data
        for pair, row in zip(data.contact.geom.tolist(), data.contact.efc_address, strict=True):
            if row >= 0 and (stud := min(pair)) in self._studs:
                forces[self._studs[stud]] += data.efc_force[row]
        return forces

    def box_pose(self) -> Pose:
        self._present()
        # The box stays half a step ahead, where the integrator has the robot while it runs.
        place, back = self.data.qpos.copy(), -self.model.opt.timestep / 2
        mujoco.mj_integratePos(self.model, place, self.data.qvel, back)
        return Pose(position=place[-7:-4], quat_xyzw=np.roll(place[-4:], -1))

    def _present(self) -> _Box:
        if self._box is None:
            raise RuntimeError("There is no box. Call put_box first.")
        return self._box

    def _mjcf(self) -> str:
        root = fromstring(super()._mjcf())
        if self.base_error.any():
            first, second = (group.joints[0] for group in self.robot.groups)
            if first == second:
                raise ValueError("Arms on a shared torso have no base of their own to move.")
            body = root.find(f"worldbody/body/joint[@name='drive{second}']/..")
            body.set("pos", _text(np.array(body.get("pos").split(), float) + self.base_error))
        if self._box:
            _add_box(root, self._box)
        return tostring(root, encoding="unicode")

    def _build(self) -> None:
        """A change of payloads or surfaces leaves the box and its stand as they are."""
        before = self.data if self._box else None
        self._build_anew()
        if before is not None:
            self.data.qpos[-7:], self.data.qvel[-6:] = before.qpos[-7:], before.qvel[-6:]
            self.data.mocap_pos[:] = before.mocap_pos

    def _build_anew(self) -> None:
        super()._build()
        self._studs: dict[int, int] = {}
        if not self._box:
            return
        model = self.model
        self._qpos, self._qvel = self._qpos[:-7], self._qvel[:-6]
        for tool in range(2):
            # MuJoCo's springs are per unit of the mass that it reckons a contact to have.
            lightness = sum(model.body(name).invweight0[0] for name in (f"pad{tool}", "box"))
            scale = (1 - _PAD_IMPEDANCE) * lightness / len(_STUDS)
            damping = math.sqrt(PAD_STIFFNESS / lightness)  # half of critical
            for stud in range(len(_STUDS)):
                name = f"stud{tool}_{stud}"
                self._studs[model.geom(name).id] = tool
                model.pair(name).solref[:] = -scale * PAD_STIFFNESS, -scale * damping


def _add_box(root: Element, box: _Box) -> None:
    root.find("option").attrib |= {"cone": "elliptic", "impratio": _FRICTION_HARDNESS}
    world, pairs = root.find("worldbody"), SubElement(root, "contact")

    def touch(geom: str, friction: float, **normal: str) -> None:
        rubbing = {"friction": _text([friction, friction, 0, 0, 0]), "solreffriction": _GRIP}
        SubElement(pairs, "pair", rubbing | normal, name=geom, geom1=geom, geom2="box", condim="3")

    for tool, pose in enumerate(box.pads):
        pad = _body(root.find(f".//body[@name='tool{tool}']"), pose)
        pad.set("name", f"pad{tool}")
        for stud, (x, z) in enumerate(_STUDS):
            name, at = (
                f"stud{tool}_{stud}",
                (x * PAD_SIDE_M / 2, -_STUD_RADIUS_M, z * PAD_SIDE_M / 2),
            )
            SubElement(pad, "geom", name=name, pos=_text(at), size=_text([_STUD_RADIUS_M]))
            touch(name, box.friction, solimp=_text([_PAD_IMPEDANCE, _PAD_IMPEDANCE, 0.001]))
    stand = _body(world, box.pose @ Pose(position=(0, 0, -BOX_SIDE_M / 2)))
    stand.set("mocap", "true")
    SubElement(stand, "geom", name="stand", type="plane", size="0 0 1")
    touch("stand", STAND_FRICTION, solref=STIFF_REFERENCE, solimp=STIFF_IMPEDANCE)
    body = _body(world, box.pose)
    body.set("name", "box")
    SubElement(body, "freejoint")
    size = _text(np.array([BOX_SIDE_M, box.width, BOX_SIDE_M]) / 2)
    SubElement(body, "geom", name="box", type="box", size=size, mass=_text([box.mass]))


class BoxTrial(Trial):
    """A robot of two groups. The second's true base is `base_error` [m] from where it is believed.

    `true_tools` allows for that error; the `true_pose` of a `Side` does not.
    """

    def __init__(
        self,
        robot: Robot | str = "openarm_bimanual",
        plant: Literal["exact", "rough"] = "rough",
        driver: Literal["mujoco", "emulated"] = "mujoco",
        base_error: Any = (0, 0, 0),
        **flaws: Any,
    ) -> None:
        with_box = partial(BoxPlant, base_error=np.array(base_error, dtype=float))
        with patch.object(on_mujoco, "MujocoPlant", with_box):  # each driver makes its own plant
            super().__init__(robot, plant, driver, **flaws)
        self._sides = sides(self)

    def true_tools(self) -> tuple[Pose, Pose]:
        first, second = (side.true_pose() for side in self._sides)
        return first, shifted(second, self.plant.base_error)

    def put_box(self, mass: float = 1.0, clearance: float = 0.002, friction: float = 0.8) -> None:
        """Put a box on a stand, `clearance` [m] from a pad at each tool's origin.

        The box's y axis points from the second tool to the first, and its x axis is level. The
        pads are fixed to the tools now, flat against it.
        """
        tools = self.true_tools()
        across = tools[0].position - tools[1].position
        apart = float(np.linalg.norm(across))
        level = np.cross(across, (0, 0, 1))
        x, y, frame = level / np.linalg.norm(level), across / apart, np.eye(4)
        frame[:3] = np.transpose([x, y, np.cross(x, y), tools[1].position + across / 2])
        pose = Pose.from_matrix(frame)
        about_turn = Pose(quat_xyzw=(0, 0, 1, 0))
        pads = [
            Pose(quat_xyzw=(tool.inverse() @ pad).quat_xyzw)
            for tool, pad in zip(tools, (pose @ about_turn, pose), strict=True)
        ]
        self.plant.put_box(_Box(pose, apart - 2 * clearance, mass, friction, pads))

    def let_go(self) -> None:
        """Lower the stand by a metre, at once. From now on only the pads hold the box."""
        self.plant.let_go()

    def take_box(self) -> None:
        """Make the box vanish, as if it had slipped out."""
        self.plant.put_box(None)

    def squeeze(self) -> Array:
        """(2,): the true normal force [N] on each pad, in the last step."""
        return self.plant.squeeze()

    def box_pose(self) -> Pose:
        return self.plant.box_pose()


def put_foam(trial: Trial, clearance: float, stiffness: float = 2000.0) -> None:
    """Put a weightless block of `stiffness` [N/m] between the two tools of any trial on MuJoCo."""
    first, second = (side.true_pose() for side in sides(trial))
    width, bare = first.distance_to(second) - 2 * clearance, trial.plant._mjcf

    def with_foam() -> str:
        root = fromstring(bare())
        spring = {"stiffness": _text([stiffness]), "springlength": _text([width, 1e3])}
        tendon = SubElement(SubElement(root, "tendon"), "spatial", spring)
        for tip in "tip0", "tip1":
            SubElement(tendon, "site", site=tip)
        return tostring(root, encoding="unicode")

    trial.plant._mjcf = with_foam
    trial.plant._build()


def facing(trial: BoxTrial) -> BoxTrial:
    """Enable the robot, and bring its tools in front of it, mirrored and `APART_M` apart along y.

    A robot without a posture of its own here keeps the height, reach and orientation of its home.
    """
    trial.enable()
    q = trial.robot.per_joint("home")
    if known := _POSTURES.get(trial.robot.settings.name):
        q = np.concatenate([np.multiply(*known), known[0]])
    trial.move_joints(q, speed=1.5)
    for side in sides(trial):
        pose = side.state().reference_pose
        y = pose.position[1]
        side.move_to(shifted(pose, (0, np.copysign(APART_M / 2, y) - y, 0)), wait=False)
    trial.wait_for_move()
    trial.sleep(0.3)
    return trial
