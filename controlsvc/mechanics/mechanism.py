"""What a model is made of: its joints, frames and records. `Model` adds the mechanics."""

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput, ModelError, shown
from controlsvc.mechanics.arguments import as_amount, as_matrix
from controlsvc.mechanics.articulated import articulate
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.description import Description, Joint
from controlsvc.mechanics.dynamics import add_point_mass
from controlsvc.mechanics.joint_vector import JointVector, Role, joint_values
from controlsvc.mechanics.kinematics import place
from controlsvc.mechanics.packing import pack
from controlsvc.mechanics.records import (
    ARTICULATED,
    BASE,
    BODY,
    Table,
)
from controlsvc.mechanics.urdf import UrdfSource, read_urdf
from controlsvc.mechanics.vectors import Vector
from controlsvc.pose import Array, Pose, as_vector
from controlsvc.text import choices

if TYPE_CHECKING:
    from typing_extensions import Self

_QUANTITIES = {"q": "position", "qd": "velocity", "qdd": "acceleration", "tau": "force"}


class Placed(NamedTuple):
    """A posture, as the kernels of a linkage take it. An open chain has no linkage or closure."""

    linkage: Any
    links: Table
    bodies: Table
    closure: Any


class Mechanism:
    """The moving joints from a description's root to `tool`. All else is lumped into their links.

    Args:
        tool: a link's name. By default, the frame at the end of the arm.
        branches: more links, whose joints are added after the tool's. They make a tree.
        armature: (n,) [kg m² or kg]; or (n, n), for coupled transmissions. By default, an MJCF's.
        gravity: (3,) [m/s²] in world axes.
        tool_offset: the tool frame, in the frame of link `tool`.
        base: the root link's pose in the world.
    """

    def __init__(
        self,
        description: Description,
        tool: str | None = None,
        *,
        branches: Iterable[str] = (),
        armature: ArrayLike | None = None,
        gravity: ArrayLike = (0.0, 0.0, -9.81),
        tool_offset: Pose | None = None,
        base: Pose | None = None,
    ) -> None:
        if not isinstance(description, Description):
            raise InvalidInput(
                f"Model takes a Description, not {shown(description)}. For a file, use from_urdf."
            )
        self._chain = Chain(
            description, tool, [branches] if isinstance(branches, str) else branches
        )
        self._check_kind()
        self._names = tuple(joint.name for joint in self.joints)
        self._count = count = len(self._names)
        x, y, z = as_vector("gravity", gravity, 3).tolist()
        self._gravity = x, y, z
        self._links, self._frames = pack(
            self._chain, _as_pose("tool_offset", tool_offset), _as_pose("base", base)
        )
        members = self._chain.members
        self._springs = np.array([(j.stiffness, j.spring_rest, j.damping) for j in members]).T
        self._driven = [members.index(joint) for joint in self.joints]
        if armature is None:
            armature = [joint.mjcf.armature if joint.mjcf else 0.0 for joint in self.joints]
        rotors = as_matrix("armature", armature, count)
        slack = 1e-12 * abs(rotors).max()
        if abs(rotors - rotors.T).max() > slack or np.linalg.eigvalsh(rotors)[0] < -slack:
            raise InvalidInput(
                "armature must be zero or more, and as a matrix symmetric and positive "
                f"semi-definite, not {shown(armature)}."
            )
        self._links["armature"] = [joint.mjcf.armature if joint.mjcf else 0.0 for joint in members]
        self._links["armature"][self._driven] = rotors.diagonal()
        coupling = rotors - np.diag(rotors.diagonal())
        self._coupling = coupling if coupling.any() else None
        self._one_call: tuple[Any, ...] = ()  # Model binds its quickest way to Λ on first use
        self._assemble()

    @classmethod
    def from_urdf(cls, source: UrdfSource, tool: str | None = None, **options: Any) -> "Self":
        """The model in a URDF, given as a path or as bytes, or in an MJCF file.

        The options are the constructor's. `gravity` is by default an MJCF's.
        """
        description = read_urdf(source)
        if description.gravity is not None:
            options.setdefault("gravity", description.gravity)
        return cls(description, tool, **options)

    @property
    def joints(self) -> tuple[Joint, ...]:
        """The joints that have a drive, from base to tool, with their limits."""
        return self._chain.joints

    @property
    def members(self) -> tuple[Joint, ...]:
        """All moving joints: in a closed chain, the passive ones too."""
        return self._chain.members

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self._names

    @property
    def frame_names(self) -> tuple[str, ...]:
        """What `frame=` takes, besides None for the tool: the name of any link."""
        return tuple(self._chain.frames)

    @property
    def tool(self) -> str:
        return self._chain.tool

    @property
    def gravity(self) -> Vector:
        return self._gravity

    @property
    def warnings(self) -> tuple[str, ...]:
        """What looks like a placeholder or an impossible body."""
        return self._chain.warnings

    @property
    def armature(self) -> Array:
        """(n, n): the rotors' share of H."""
        diagonal: Array = np.diag(self._links["armature"][self._driven])
        return diagonal if self._coupling is None else diagonal + self._coupling

    @property
    def position_limits(self) -> Array:
        """(2, n): lower and upper, infinite where there is none."""
        return np.array([joint.range for joint in self.joints]).T

    def within_limits(self, q: ArrayLike) -> bool:
        (lower, upper), q = self.position_limits, self._values("q", q)
        return bool(((lower <= q) & (q <= upper)).all())

    def joint_vector(
        self, quantity: str, values: ArrayLike | Mapping[str, float], role: Role = "actual"
    ) -> JointVector:
        """`values`, in order or by joint name, with this model's names and their units."""
        return JointVector(self.joints, quantity, values, role)

    def with_payload(
        self, mass: float, center: ArrayLike = (0, 0, 0), frame: str | None = None
    ) -> "Self":
        """This model with a point `mass` [kg] added at `center` (3,) [m] in `frame`."""
        mass, point = as_amount("mass", mass, zero=True), tuple(as_vector("center", center, 3))
        model, record = self._copy(), self._frame(frame)
        if record["link"] != BASE:
            link = model._links[record["link"]]
            add_point_mass(link, record, mass, point, link)
        return model

    def with_scaled_masses(self, factor: float) -> "Self":
        """This model with every link's mass and inertia times `factor`. Armature stays."""
        model = self._copy()
        model._links["mass"] *= as_amount("factor", factor)
        model._links["inertia"] *= factor
        return model

    def members_moved_by(self, joints: Iterable[int]) -> range:
        """For the library's own kernels: the members of the tree that has these of `joints`."""
        chain, labels = self._chain, list(range(len(self.members)))
        index = {joint.name: i for i, joint in enumerate(self.members)}
        bonds = [[i, parent] for i, parent in enumerate(chain.parents) if parent != BASE]
        bonds += [[index[j.name], index[j.mimic.joint]] for j in chain.followers if j.mimic]
        bonds += [[index[j.name] for j in chain.description.joints_on(x)] for x in chain.loops]
        for bond in (*bonds, [self._driven[i] for i in joints]):
            joined = {labels[i] for i in bond}
            labels = [min(joined) if label in joined else label for label in labels]
        own = [i for i, label in enumerate(labels) if label == min(joined)]
        return range(own[0], own[-1] + 1)

    def link_records(self, members: range | None = None) -> Table:
        """A LINK for each member, or for those of one tree, for the library's own kernels: a copy,
        without springs or coupling."""
        links = self._links.copy() if members is None else self._links[members]
        links["parent"] -= (members.start if members else 0) * (links["parent"] != BASE)
        return links

    def frame_record(self, frame: str | None = None) -> Any:
        """A FRAME, for the library's own kernels: a copy."""
        return self._frame(frame).copy()

    def __repr__(self) -> str:
        name = self._chain.description.name
        return f"<Model {shown(name)}: {self._count} joints to {shown(self.tool)}>"

    def _check_kind(self) -> None:
        if (chain := self._chain).is_closed:
            ties = [(j.name, j.mimic.joint) for j in chain.followers if j.mimic]
            causes = [f"Joint {shown(name)} mimics {shown(leader)}" for name, leader in ties]
            causes += [f"There is a {loop}" for loop in chain.loops]
            raise ModelError(
                f"{causes[0]} on the way to {shown(self.tool)}. For a closed chain use "
                "ClosedChain in place of Model, or name a tool before it."
            )

    def _assemble(self) -> None:
        # Two unremarkable postures: H may be singular at some, but must not be at all.
        try:
            self._articulated(self._placed(0.7 + np.sin(np.arange(self._count)) / 2).bodies)
        except ModelError:
            self._articulated(self._placed(-1.1 + np.cos(np.arange(self._count)) / 2).bodies)

    def _copy(self) -> "Self":
        model = copy.copy(self)
        model._links = self.link_records()
        return model

    def _values(self, argument: str, values: ArrayLike) -> Array:
        return joint_values(argument, values, _QUANTITIES[argument], self._names)

    def _frame(self, name: str | None) -> Any:
        if not isinstance(name, str | None) or name not in self._frames:
            hint = choices(name, self.frame_names)
            raise InvalidInput(f"There is no frame {shown(name)}. {hint}", code="unknown_frame")
        return self._frames[name][0]

    def _placed(self, q: ArrayLike) -> Placed:
        bodies = np.empty(self._count, BODY)
        place(self._links, bodies, self._values("q", q))
        return Placed(None, self._links, bodies, None)

    def _articulated(self, bodies: Table) -> Table:
        articulated = np.empty(self._count, ARTICULATED)
        if (index := articulate(self._links, bodies, articulated)) >= 0:
            self._refuse_singular(index)
        return articulated

    def _refuse_singular(self, index: int | None = None) -> NoReturn:
        cause = "some motion of the joints moves no inertia. Give their links one"
        if index is not None:
            joint = self.joints[index]
            cause = (
                f"joint {shown(joint.name)} can move without moving any inertia. "
                f"Give link {shown(joint.child)} one"
            )
        raise ModelError(
            f"The mass matrix is singular: {cause}, or add armature.", code="singular_mass_matrix"
        )


def _as_pose(name: str, pose: object) -> Pose:
    if not isinstance(pose, Pose | None):
        raise InvalidInput(f"{name} must be a Pose, not {shown(pose)}.")
    return pose or Pose()
