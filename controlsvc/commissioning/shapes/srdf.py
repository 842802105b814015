"""The pairs that a MoveIt SRDF disables."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from controlsvc.errors import ModelError, shown
from controlsvc.mechanics.description import Description
from controlsvc.mechanics.urdf import parse_xml, urdf_bytes

_PLACES = ("", "srdf/", "config/", "../srdf/", "../config/", "../../*moveit_config/config/")


class Srdf(NamedTuple):
    path: Path
    robot: str  # its name
    disabled: dict[frozenset[str], str]  # each pair of links, with the reason given

    @property
    def links(self) -> set[str]:
        return set().union(*self.disabled)


def read_srdf(path: Path) -> Srdf:
    """Raises ModelError."""
    try:
        root = parse_xml(urdf_bytes(path))
    except ModelError as error:
        message = error.message.replace("URDF", "SRDF").partition(" Give the path")[0]
        raise ModelError(f"{shown(str(path), 300)}: {message}") from None
    disabled = {}
    for entry in root.iter("disable_collisions"):
        links = [entry.get(key, "").strip() for key in ("link1", "link2")]
        if not all(links):
            raise ModelError(
                f"{shown(str(path), 300)}: a <disable_collisions> lacks link1 or link2. Give both."
            )
        disabled[frozenset(links)] = entry.get("reason", "").strip()
    return Srdf(path, root.get("name", "").strip(), disabled)


def named_srdf(path: Path, description: Description) -> Srdf:
    """The one that a user asked for, if it is this robot's; or ModelError."""
    srdf = read_srdf(path)
    if not any(pair <= description.links.keys() for pair in srdf.disabled):
        raise ModelError(
            f"{shown(str(path), 300)} has no <disable_collisions> for two links of this robot. "
            "Give its own SRDF, or leave out --srdf."
        )
    return srdf


def find_srdf(urdf: Path, description: Description, notes: list[str]) -> Srdf | None:
    """The one near `urdf` that has its stem, or else its robot's name.

    Appends a sentence to `notes` for each that cannot be read.
    """
    found = []
    for place in _PLACES:
        with suppress(OSError):
            for path in sorted(urdf.resolve().parent.glob(f"{place}*.srdf")):
                try:
                    found += [read_srdf(path.resolve())] if path.is_file() else []
                except ModelError as error:
                    notes.append(f"An SRDF was passed over. {error.message}")
    own = [srdf for srdf in found if srdf.path.stem == urdf.stem]
    named = [
        s for s in found if s.robot == description.name and s.links <= description.links.keys()
    ]
    own += sorted(named, key=lambda srdf: srdf.path.stem != description.name)
    return own[0] if own else None
