"""The `[[loops]]` tables."""

from controlsvc.config.table import Table
from controlsvc.names import LoopKind


class LoopSettings(Table, frozen=True, kw_only=True):
    """Two links of the URDF whose frames must meet."""

    frames: tuple[str, str]
    kind: LoopKind
