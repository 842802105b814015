"""An arm's methods for its law, its model and its surroundings."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from controlsvc.client.building import axis_list, command_of
from controlsvc.client.primitives import Primitives
from controlsvc.names import LawName
from controlsvc.pose import Pose
from controlsvc.protocol.commands import Axis
from controlsvc.shapes import Shape

_TARE_SETTLING_S = 0.25  # for the loop's mean of the readings to forget a contact or a move


class SettingMethods(Primitives):
    def set_law(self, law: LawName, bandwidth: float | None = None) -> None:
        """Choose the Cartesian law, and the `bandwidth` [rad/s] of "full" and "block"."""
        self._request(command_of("set_law", law=law, bandwidth=bandwidth))

    def set_impedance(self, stiffness: ArrayLike, damping_ratio: float = 1.0) -> None:
        """Make the tool a spring of `stiffness` (6,) [N/m, N m/rad] along the base axes."""
        self._request(command_of("set_impedance", stiffness=stiffness, damping_ratio=damping_ratio))

    def set_joint_impedance(self, stiffness: ArrayLike | None, damping_ratio: float = 1.0) -> None:
        """Make joint moves springs of `stiffness` (n,) [N m/rad]; None is stiff tracking."""
        fields = {"stiffness": stiffness, "damping_ratio": damping_ratio}
        self._request(command_of("set_joint_impedance", **fields))

    def set_axes(self, axes: str | Sequence[Axis]) -> None:
        """Control only these axes of the tool, such as "x y z"; "rx ry rz" are about its own."""
        self._request(command_of("set_axes", axes=axis_list(axes)))

    def set_posture(self, q: ArrayLike | None) -> None:
        """Draw the joints toward `q` (n,), as far as the tasks leave them free. None ends that."""
        self._request(command_of("set_posture", q=q))

    def set_payload(self, mass: float, center: ArrayLike = (0.0, 0.0, 0.0)) -> None:
        """Declare a point `mass` [kg] at `center` (3,) [m] in the URDF's tool frame."""
        self._request(command_of("set_payload", mass=mass, center=center))

    def set_tool(self, pose: Pose) -> None:
        """Control the frame at `pose` in the URDF's tool frame."""
        self._request(command_of("set_tool", pose=pose))

    def set_gravity(self, gravity: ArrayLike) -> None:
        """Declare `gravity` (3,) [m/s²] in base axes."""
        self._request(command_of("set_gravity", gravity=gravity))

    def tare(self) -> None:
        """Renew the force sensor's offsets, in a quarter of a second.

        The tool must be at rest and touch nothing. Its weight stays accounted for in every pose.
        """
        self.sleep(_TARE_SETTLING_S)
        self._request(command_of("tare"))

    def set_obstacles(self, obstacles: Sequence[Shape], wait: bool = True) -> None:
        """Keep the whole robot clear of up to 64 `controlsvc.shapes`, in place of those before.

        One with a velocity moves on for half a second at most, so send it again and again.
        """
        send = self._request if wait else self._post
        send(command_of("set_obstacles", obstacles=obstacles))

    def set_held_object(self, shapes: Sequence[Shape]) -> None:
        """Keep up to four `shapes` clear too, which are fixed in the URDF's tool frame."""
        self._request(command_of("set_held_object", shapes=shapes))

    def allow_contact(self, first: str, second: str, allowed: bool = True) -> None:
        """Let two parts touch, until the lease ends or they are no longer `allowed` to.

        A part is a link, "fingers", "held", "table", "obstacle0" and so on, or "obstacles".
        """
        self._request(command_of("allow_contact", first=first, second=second, allowed=allowed))
