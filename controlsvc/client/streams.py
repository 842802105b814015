"""An arm's methods for setpoints. None waits, so a refusal is raised by the next call."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from controlsvc.client.building import command_of
from controlsvc.client.primitives import Primitives
from controlsvc.pose import Pose
from controlsvc.protocol.commands import Axis, Frame, TwistFrame


class StreamMethods(Primitives):
    def servo(
        self,
        pose: Pose,
        twist: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
        time: float | None = None,
        *,
        relative_to: Frame | None = None,
        wrench: ArrayLike | None = None,
        force_axes: Sequence[Axis] = (),
        task_quat_xyzw: ArrayLike | None = None,
    ) -> None:
        """Send one setpoint of a stream of 10 to 1000 a second. The arm brakes when they stop.

        Args:
            twist, acceleration: (6,), at `pose`. Giving them removes the lag.
            time: [s] on the clock of `now`, when the tool should be at `pose`.
            relative_to: `pose` is a displacement from the last, along the "base" or "tool" axes.
            wrench: (6,) that the tool exerts along `force_axes`, in the task frame's axes.
            force_axes: any of "x", "y", "z", "rx", "ry", "rz". The other axes track `pose`.
            task_quat_xyzw: (4,), the task frame's axes; the base's by default.
        """
        command = command_of(
            "servo",
            pose=pose,
            twist=twist,
            acceleration=acceleration,
            time=time,
            relative_to=relative_to,
            wrench=wrench,
            force_axes=force_axes,
            task_quat_xyzw=task_quat_xyzw,
        )
        self._post(command)

    def servo_twist(self, twist: ArrayLike, frame: TwistFrame = "base") -> None:
        """Send one velocity (6,) of a stream, along the "base" or the "tool" axes.

        For a rolling base both are its own axes, and "world" those of its odometry.
        """
        self._post(command_of("servo_twist", twist=twist, frame=frame))

    def servo_chunk(
        self, times: ArrayLike, poses: Sequence[Pose], gripper_widths: ArrayLike | None = None
    ) -> None:
        """Send poses for rising `times` on the clock of `now`, in place of the chunk before."""
        self._post(
            command_of("servo_chunk", times=times, poses=poses, gripper_widths=gripper_widths)
        )

    def servo_joints(
        self,
        q: ArrayLike,
        qd: ArrayLike | None = None,
        qdd: ArrayLike | None = None,
        time: float | None = None,
    ) -> None:
        """As `servo`, for joint positions `q` (n,). A joint waits at a limit that `q` is beyond."""
        self._post(command_of("servo_joints", q=q, qd=qd, qdd=qdd, time=time))

    def servo_joint_chunk(
        self, times: ArrayLike, qs: ArrayLike, gripper_widths: ArrayLike | None = None
    ) -> None:
        """As `servo_chunk`, for joint positions `qs` (m, n)."""
        self._post(
            command_of("servo_joint_chunk", times=times, qs=qs, gripper_widths=gripper_widths)
        )

    def servo_torque(self, tau: ArrayLike) -> None:
        """Send one torque (n,) [N m] of your own law, which is added to gravity's.

        Every limit still holds. It expires after 50 ms or three send intervals, and 200 ms at
        most; the arm then holds.
        """
        self._post(command_of("servo_torque", tau=tau))

    def servo_extra_torque(self, tau: ArrayLike) -> None:
        """Send one torque (n,) [N m] on top of whichever law runs. It expires likewise."""
        self._post(command_of("servo_extra_torque", tau=tau))

    def gripper(self, width: float, force: float | None = None) -> None:
        """Open or close to `width` [m], with at most `force` [N]; by default the robot's cap."""
        self._post(command_of("gripper", width=width, force=force))

    def drag(self, pose: Pose) -> None:
        """Send one setpoint of a virtual hand, which pulls a leader's tool toward `pose`."""
        self._post(command_of("drag", pose=pose))
