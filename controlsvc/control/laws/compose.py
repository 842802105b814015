"""From the groups' laws to the one torque that a tree wants."""

import math

from controlsvc.control.algebra import add_product, add_to_joints, clamp, sub6, to_task
from controlsvc.control.barriers.contact import allowed_share
from controlsvc.control.calming import keep_calm
from controlsvc.control.dynamics import factor_locked
from controlsvc.control.estimation.gears import lead_joints
from controlsvc.control.friction import friction_to_feed
from controlsvc.control.group import (
    Activity,
    Gains,
    GroupControl,
    Source,
    is_held,
    is_tracking,
    share_out,
)
from controlsvc.control.laws.cancelling import cancel_residual
from controlsvc.control.laws.cartesian import accelerate_tool, damp_on_drives, posture_law, tool_law
from controlsvc.control.laws.effort import Effort
from controlsvc.control.laws.fallback import fallback_law
from controlsvc.control.laws.given import given_law
from controlsvc.control.laws.joint import freedrive_law, gravity_law, joint_law, lowering_law
from controlsvc.control.laws.press import exert, update_tare
from controlsvc.control.laws.release import eased_share
from controlsvc.control.laws.torque import add_sent_torque, calm_share
from controlsvc.control.references.advance import advance_cartesian, advance_joints, mirror
from controlsvc.control.task import Task, add_joint_motion, decouple_tasks, tool_wrench
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics.spatial import ZERO6, load6, scale6

_SWITCH_TIME = 0.08  # [s], the time constant with which a switch's step fades
_AFTERMATH = 0.25  # [s] for our law to catch an arm that a client's torque has driven
_FURTHEST = 0.04  # [m] that an extra torque takes a stiff arm from its reference
_POSED = 0.02  # [rad/s] that a chosen posture still asks of a joint


@kernel
def run_laws(
    tree: Tree, groups: Rows[GroupControl], tasks: Rows[Task], now: float, dt: float
) -> int:
    """Move the references on and begin the effort: first of joint space, which tools work round.

    Returns a bit for each group whose tool is controlled.
    """
    dynamics, effort, observer, tuning = tree.dynamics, tree.effort, tree.observer, tree.tuning
    count, reference, tools, mixed = dynamics.count, tree.joint_reference, 0, False
    share_out(groups, count)
    coupled = tree.given.active = groups[0].source == Source.COUPLED
    for i in range(count):
        effort.support[i], effort.pushed[i] = dynamics.bias[i], 0.0
        effort.acceleration[i] = effort.velocity[i] = effort.lagging[i] = effort.felt[i] = 0.0
        effort.planned[i] = effort.short[i] = effort.pressing[i] = effort.exerted[i] = 0.0
        # What a stuck gear holds is no error of the model.
        stuck = tuning.coulomb[i] if tuning.friction.load_share[i] else 0.0
        effort.misjudged[i] = observer.cancelled[i] - clamp(observer.cancelled[i], -stuck, stuck)
    for g in range(len(groups)):
        group = groups[g]
        keep_calm(group.tuning, tuning)
        update_tare(group.press, tasks[g], effort.misjudged)
        group.beyond_ends *= coupled
        shared = group.activity == Activity.CARTESIAN or group.source == Source.FOLLOW
        for i in range(count):
            group.push[i] = 0.0
            if group.owns[i]:
                effort.activity[i] = group.activity
                effort.locked[i] = not shared
        if group.activity == Activity.CARTESIAN:
            tools |= 1 << g
            continue
        advance_joints(tree, group, tasks[g], now, dt)
        group.spring = group.joint_spring and group.gains == Gains.TUNED and not coupled
        mixed = True
        if coupled:
            given_law(effort, group, tree.given, count)
        elif group.activity == Activity.JOINT:
            joint_law(effort, group, dynamics, reference, tuning)
        elif group.activity == Activity.FREEDRIVE:
            freedrive_law(effort, group, dynamics)
        elif group.activity == Activity.TORQUE:
            gravity_law(effort, group, dynamics)
            share = calm_share(tasks[g], group.tuning)
            add_sent_torque(group.sent_torque, share, count, tuning, dt, group.push)
    if groups[0].activity == Activity.LOWER:
        rate = min(tuning.observer_bandwidth, 2.0 * tree.pace.bandwidth)
        lowering_law(effort, tasks, dynamics, observer.residual, rate, tuning)
    if tools:
        if mixed:
            factor_locked(dynamics, effort.locked, effort.locked_factor)
            decouple_tasks(tasks, tools, effort.locked_factor)
        posture_law(effort, dynamics, tree.posture, tuning)
        for g in range(len(groups)):
            if tools >> g & 1:
                _steer_tool(tree, groups[g], tasks[g], mixed, now, dt)
    return tools


@kernel
def finish_laws(
    tree: Tree, groups: Rows[GroupControl], tasks: Rows[Task], now: float, dt: float
) -> None:
    """After the laws of all tasks: complete the effort's `support` and the groups' pushes."""
    dynamics, effort, count = tree.dynamics, tree.effort, tree.dynamics.count
    for g in range(len(groups)):
        group = groups[g]
        if now < max(group.sent_torque.expiry, group.extra_torque.expiry):
            _add_extra_torque(tree, group, tasks[g], now, dt)
        for i in range(count if group.has_posture else 0):
            group.settled &= not group.owns[i] or abs(effort.velocity[i]) < _POSED
    tree.barriers.driven, tree.barriers.unled = now < tree.driven_until, now < tree.unled_until
    for i in range(count):
        effort.support[i] += effort.exerted[i]
    damp_on_drives(effort, dynamics, tree.tuning)
    add_product(dynamics.mass, effort.acceleration, count, effort.support)
    mirror(groups, tasks, tree.joint_reference, dynamics, tree.posture)


@kernel
def _add_extra_torque(tree: Tree, group: GroupControl, task: Task, now: float, dt: float) -> None:
    """If there is one; and have the barriers allow for either kind of a client's torque."""
    tree.driven_until = now + _AFTERMATH
    if is_tracking(group.activity) and not group.spring:
        # A stiff law's push is bounded, so a greater torque would carry the arm off.
        share = clamp((_FURTHEST - group.gap) / (_FURTHEST - group.tuning.max_error[0]), 0.0, 1.0)
    else:
        tree.unled_until, share = now + _AFTERMATH, calm_share(task, group.tuning)
    if now < group.extra_torque.expiry:
        add_sent_torque(group.extra_torque, share, tree.dynamics.count, tree.tuning, dt, group.push)


@kernel
def _steer_tool(
    tree: Tree, group: GroupControl, task: Task, mixed: bool, now: float, dt: float
) -> None:
    effort, press, extra = tree.effort, group.press, ZERO6
    advance_cartesian(group, task, now, dt)
    if press.count:
        aided = tool_wrench(task, effort.feedforward)
        unaided = sub6(tool_wrench(task, tree.observer.residual), aided)
        extra = exert(press, task, load6(task.external), unaided, group.tuning, now)
    if press.count or group.source == Source.GRASP:
        add_to_joints(task.jacobian, load6(press.felt), task.count, effort.felt)
        add_to_joints(task.jacobian, load6(press.carried), task.count, effort.exerted)
    if tree.gears.modelled:
        _note_plan(effort, group, task)
    if mixed:
        extra = sub6(extra, to_task(task.jacobian, effort.pushed, task.count))
    tool_law(effort, group, task, tree.dynamics, tree.tuning, extra)


@kernel
def _note_plan(effort: Effort, group: GroupControl, task: Task) -> None:
    """What the gears' friction and windup are worked out from."""
    accelerate_tool(task, load6(group.reference.acceleration), effort.planned)
    if not group.spring:
        add_joint_motion(task, load6(group.error), effort.short)
    for k in range(0 if task.wrist.sound else group.press.count):  # a sensor's loop leads itself
        way = clamp(1e6 * group.press.wrench[k], -1.0, 1.0)
        add_joint_motion(task, scale6(load6(group.press.axes[k]), way), effort.pressing)


@kernel
def sum_torque(tree: Tree, groups: Rows[GroupControl], tasks: Rows[Task], dt: float) -> None:
    """Write `effort.torque`: add friction, and the pushes within their contact caps."""
    dynamics, effort, observer, tuning = tree.dynamics, tree.effort, tree.observer, tree.tuning
    for g in range(len(groups)):
        group = groups[g]
        cancel_residual(effort, group, tasks[g], dynamics, observer, tuning)
        group.push_share = allowed_share(tasks[g], group.push, group.tuning, tuning)
        share = group.push_share * eased_share(tree.releases[g], group, tasks[g], dt)
        for i in range(dynamics.count):
            effort.support[i] += share * group.push[i]
    fallback, activity = tree.fallback, groups[0].activity
    weight = tree.pace.weight if is_held(activity) or activity == Activity.FREEDRIVE else 1.0
    if weight < 1.0:
        pace, residual = tree.pace, observer.residual
        fallback_law(fallback, pace, effort, groups, tasks, dynamics, residual, tuning, dt)
    else:
        fallback.anchored = False
    fading, led = math.exp(-dt / _SWITCH_TIME), effort.velocity
    if tree.gears.modelled and not tree.given.active:
        led = effort.joints
        lead_joints(effort, dynamics.count, tuning, led)
    for i in range(dynamics.count):
        aided, fed = is_tracking(effort.activity[i]) and not tree.given.active, 0.0
        if aided:
            friction = friction_to_feed(tuning.friction, i, dynamics.count, led, dynamics.qd)
            fed = friction if observer.present[i] else 0.0
        tuning.friction.led[i] *= is_tracking(effort.activity[i])
        if aided != effort.aided[i] and tree.barriers.driven:
            # The residual has learnt the friction. Counted twice, it hides a joint's overspeed.
            observer.residual[i] += fed - effort.feedforward[i]
            observer.expected_friction[i] -= fed - effort.feedforward[i]
        effort.aided[i] = aided
        torque = effort.support[i] + fed
        if weight < 1.0 and observer.present[i]:
            fed *= weight
            torque += (1.0 - weight) * (fallback.torque[i] - torque)
        step = weight * (effort.torque[i] - torque) if effort.switched else fading * effort.step[i]
        if effort.switched and not aided and tuning.friction.load_share[i]:
            step -= clamp(step, -tuning.coulomb[i], tuning.coulomb[i])  # or it would coast on
        effort.feedforward[i], effort.step[i], effort.torque[i] = fed, step, torque + step
    effort.switched = False
