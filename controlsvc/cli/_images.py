"""What the commands that draw a figure into a file share."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from controlsvc.errors import ControlError, InvalidInput, shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ControlError(
            "Plots need matplotlib. Install the extra: pip install '.[plot]'", code="missing_extra"
        )


def save_image(figure: "Figure", image: Path, option: str) -> None:
    """`option` is the one that named `image`."""
    try:
        figure.savefig(image, dpi=110)
    except OSError as error:
        raise InvalidInput(
            f"Cannot write {shown(str(image), 200)}: {error.strerror}. Give another {option}."
        ) from None
