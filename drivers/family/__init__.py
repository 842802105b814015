"""Everything that a drive family is written with. See docs/reference/writing-a-driver.md."""

from controlsvc.config.hardware import BusSettings
from controlsvc.config.table import Table

from ..bus.wire import EXTENDED, REMOTE, Frame, Traffic
from .chain import Chain, Exchange, Found, Steps
from .drive import Drive
from .emulator import EmulatedChain, EmulatedDrive, Shaft
from .registry import Family
from .scaling import Span, clamp

__all__ = [
    "EXTENDED",
    "REMOTE",
    "BusSettings",
    "Chain",
    "Drive",
    "EmulatedChain",
    "EmulatedDrive",
    "Exchange",
    "Family",
    "Found",
    "Frame",
    "Shaft",
    "Span",
    "Steps",
    "Table",
    "Traffic",
    "clamp",
]
