"""The bytes of RDT, and the scale of its counts.

Layouts, status bits and unit names: netft/pyNetFT at 3381940 (Apache-2.0).
"""

import math
import struct
from typing import NamedTuple
from xml.etree import ElementTree

from ..sensor import SensorStatus

RDT_PORT, HTTP_PORT, SETTINGS_PAGE = 49152, 80, "/netftapi2.xml"

REQUEST = struct.Struct(">HHI")  # the mark, a command, and how many records; 0 is without end
MARK = 0x1234
STOP, STREAM, RESET_LATCH, ZERO = 0x00, 0x02, 0x41, 0x42
RECORD = struct.Struct(">III6i")  # its number in the stream, the box's count, status, six counts

ERROR, SATURATION, THRESHOLD_LATCHED, ANALOG_BOARD = 1 << 31, 1 << 17, 1 << 16, 1 << 28

_POUND, _KILOGRAM, _INCH = 4.4482216152605, 9.80665, 0.0254
NEWTONS = {"N": 1.0, "kN": 1e3, "lbf": _POUND, "klbf": 1e3 * _POUND, "kgf": _KILOGRAM}
NEWTON_METRES = {
    **dict.fromkeys(("N-m", "Nm"), 1.0),
    **dict.fromkeys(("N-mm", "Nmm"), 1e-3),
    **dict.fromkeys(("kgf-cm", "kg-cm"), _KILOGRAM / 100),
    "kN-m": 1e3,
    "lbf-in": _POUND * _INCH,
    "lbf-ft": _POUND * 12 * _INCH,
}


class Scale(NamedTuple):
    """What one count is."""

    force: float  # [N]
    moment: float  # [N m]


def request(command: int) -> bytes:
    return REQUEST.pack(MARK, command, 0)


def status_of(bits: int) -> SensorStatus:
    """A threshold that the user has set in the box says nothing against the measurement."""
    if bits & SATURATION:
        return SensorStatus.SATURATED
    return SensorStatus.SOUND if bits in (0, ERROR | THRESHOLD_LATCHED) else SensorStatus.INVALID


def parse_scale(page: bytes) -> Scale:
    """From the box's active configuration. Raises ValueError."""
    try:
        root = ElementTree.fromstring(page)
    except (ElementTree.ParseError, LookupError):
        raise ValueError(f"its page {SETTINGS_PAGE} is not XML") from None

    def count(counts_tag: str, unit_tag: str, units: dict[str, float]) -> float:
        counts, unit = (
            (root.findtext(f".//{tag}") or "").strip() for tag in (counts_tag, unit_tag)
        )
        if unit not in units or not 0.0 < float(counts or 0) < math.inf:
            raise ValueError(f"its configuration has {counts or 'no'} counts a {unit or 'unit'}")
        return units[unit] / float(counts)

    return Scale(count("cfgcpf", "scfgfu", NEWTONS), count("cfgcpt", "scfgtu", NEWTON_METRES))
