"""All couplings of a robot. One lasts for as long as nothing else takes either of its arms."""

from controlsvc.config.schema import Robot
from controlsvc.control.coupling.lead import LONGEST_SILENCE
from controlsvc.link.faults import FaultCode
from controlsvc.runtime.coupling import Coupling
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.safety import Safety
from controlsvc.runtime.whole_robot import WholeRobot


def can_couple(robot: Robot) -> bool:
    return len(robot.groups) > 1 or bool(robot.inputs)


class Couplings:
    def __init__(self, whole: WholeRobot, safety: Safety) -> None:
        self.active: list[Coupling] = []
        self._safety, possible = safety, can_couple(whole.robot)
        masses = whole.assembly.home_masses
        self._each = [Coupling(whole, mover, masses) for mover in whole.movers if possible]

    def of_follower(self, mover: Mover) -> Coupling:
        """Active or not."""
        return self._each[mover.group.index]

    def of(self, mover: Mover) -> Coupling | None:
        """The one that `mover` leads or follows in."""
        self.prune()
        return next((each for each in self.active if mover in each.members), None)

    def prune(self) -> None:
        for coupling in [each for each in self.active if not each.is_whole]:
            self.end(coupling)

    def end(self, coupling: Coupling) -> None:
        self.active.remove(coupling)
        coupling.end()

    def step(self) -> None:
        """Call once a tick, after all else that could end one."""
        self.prune()
        for coupling in self.active:
            if fault := coupling.step():
                self._latch(fault, coupling)
                return self.prune()

    def _latch(self, fault: FaultCode, coupling: Coupling) -> None:
        lead, follower = coupling.pair.lead, coupling.follower.group
        if fault is FaultCode.LEADER_JUMPED:
            joint = follower.settings.joints[lead.joint]
            self._safety.latch(fault, joint, lead.leap, lead.allowed)
        else:
            self._safety.latch(fault, limit=LONGEST_SILENCE, group=follower.index)
