"""After a tick's torque is sent: what follows from it for the gears, and for the gains."""

from controlsvc.control.calming import calm_down
from controlsvc.control.estimation.gears import learn_friction, load_gears
from controlsvc.control.estimation.ringing import rings
from controlsvc.control.group import GroupControl, is_tracking
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.layout import Rows


@kernel
def mind_gears(tree: Tree, groups: Rows[GroupControl], now: float, dt: float) -> None:
    dynamics, observer, tuning, calming = tree.dynamics, tree.observer, tree.tuning, tree.calming
    gears, effort = tree.gears, tree.effort
    steering = tree.pace.weight == 1.0 and not tree.given.active  # which has gains of its own
    for i in range(dynamics.count):
        steering &= observer.present[i] and is_tracking(effort.activity[i])
        tree.ringing.extra[i] = 0.0
        for group in groups:
            extra = group.extra_torque
            if now < extra.expiry:
                share = group.push_share * (1.0 - extra.withheld)
                tree.ringing.extra[i] += share * extra.applied[i]
    if rings(tree.ringing, observer, dynamics.count, steering, tuning, dt):
        calming.rang = gears.modelled = True
        calm_down(calming, tuning, dynamics.count)
    elif calming.gives and not calming.steps:
        calm_down(calming, tuning, dynamics.count)
    if not gears.modelled:
        return
    steering &= now >= tree.driven_until
    for group in groups:
        steering &= not (group.spring or group.press.count)
    step = min(dt, tuning.period)
    if steering and gears.learns and calming.rang:
        learn_friction(gears, dynamics, effort, observer.external, tuning, step)
    load_gears(gears, dynamics, effort, observer.external, tuning, step)
