"""The contacts that a client has allowed."""

import re

import numpy as np
from numpy.typing import NDArray

from controlsvc.collision.geometry import Excuse, Geometry, item_table
from controlsvc.config.parts import of_group, part_names
from controlsvc.config.schema import Robot
from controlsvc.errors import Refused, shown
from controlsvc.text import choices


class Allowances:
    def __init__(self, robot: Robot, geometry: Geometry) -> None:
        items = item_table(geometry)
        self._excuses = geometry.excuses[: geometry.first_table, : len(items)]
        self._any = False
        self._solids: dict[str, NDArray[np.bool_]] = {}
        numbers = np.arange(len(items))
        for part, name in enumerate(part_names(robot)):  # a link may be called "table" too
            self._solids[name] = self._solids.get(name, False) | (items["part"] == part)
        for index, group in enumerate(robot.groups):
            fingers = items["touch"] & (items["group"] == index) & (numbers < geometry.first_held)
            if fingers.any():
                self._solids.setdefault(of_group(group, "fingers"), fingers)
        self._solids.setdefault("obstacles", numbers >= geometry.first_obstacle)

    def change(self, first: str, second: str, allowed: bool) -> None:
        """Raises Refused."""
        pairs = np.outer(self._named(first), self._named(second))
        self._set((pairs | pairs.T)[: len(self._excuses)], allowed)

    def end(self) -> None:
        if self._any:
            self._set(True, False)

    def _set(self, pairs: NDArray[np.bool_] | bool, allowed: bool) -> None:
        before, after = (Excuse.NONE, Excuse.ALLOWED) if allowed else (Excuse.ALLOWED, Excuse.NONE)
        self._excuses[pairs & (self._excuses == before)] = after
        self._any |= allowed

    def _named(self, name: str) -> NDArray[np.bool_]:
        if name not in self._solids:
            usual = [each for each in self._solids if not re.fullmatch(r"obstacle[1-9]\d*", each)]
            raise Refused(
                f"No part with a shape is called {shown(name)}. {choices(name, usual)}",
                code="unknown_frame",
            )
        return self._solids[name]
