"""The cap on contact force. It bounds no acceleration: it scales down what could press."""

from controlsvc.control.task import Task, tool_wrench
from controlsvc.control.tuning import LEVER, JointTuning, ToolTuning
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import norm
from controlsvc.pose import Array

# The controller cannot tell a contact from an error of its model, which may add to the force.
PUSH_SHARE = 0.7  # of the contact cap
JOINT_PUSH_SHARE = 0.4  # of a joint's torque limit; this bounds contact away from the tool
_LONGEST_SPRING = 0.3, 1.0  # [m, rad]


@kernel
def allowed_share(task: Task, push: Array, tool: ToolTuning, tuning: JointTuning) -> float:
    """How much of the torque `push` (n,), from 0 to 1, keeps a contact within its cap."""
    excess = norm(tool_wrench(task, push)[0]) / (PUSH_SHARE * tool.contact_force)
    for i in range(task.count):
        excess = max(excess, abs(push[i]) / (JOINT_PUSH_SHARE * tuning.max_torque[i]))
    return float(1.0 / max(excess, 1.0))


@kernel
def spring_reach(tool: ToolTuning) -> tuple[float, float]:
    """[m, rad] that the impedance's softest springs stretch before they meet the contact cap."""
    force, k = PUSH_SHARE * tool.contact_force, tool.stiffness
    linear, angular = force / min(k[0], k[1], k[2]), LEVER * force / min(k[3], k[4], k[5])
    return min(linear, _LONGEST_SPRING[0]), min(angular, _LONGEST_SPRING[1])


@kernel
def joint_spring_reach(tuning: JointTuning, i: int) -> float:
    """Likewise for the spring of joint `i`."""
    reach = JOINT_PUSH_SHARE * tuning.max_torque[i] / tuning.joint_stiffness[i]
    return float(min(reach, LEVER * _LONGEST_SPRING[1] / tuning.joint_lever[i]))
