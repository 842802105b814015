"""The checks of a command's values that need no robot. Each raises InvalidInput."""

import math
from itertools import pairwise

from controlsvc.errors import InvalidInput, shown
from controlsvc.names import AXES, Axis
from controlsvc.pose import check_quaternion
from controlsvc.shapes import Shape

MAX_NAME_LENGTH = 128
SHORTEST_STEP = 0.99e-4  # [s] between points: 0.1 ms, however that was rounded
MAX_MAGNITUDE = 1e9  # of any number, so that no square of one overflows
_FURTHEST, _FASTEST = 100.0, 20.0  # [m, m/s] of a shape


def check_numbers(name: str, value: object) -> None:
    if value is None or _are_small_floats(value):  # as nearly all fields of a stream are
        return
    for index, number in enumerate(value if isinstance(value, tuple) else (value,)):
        if isinstance(number, tuple):
            check_numbers(f"{name}[{index}]", number)
        elif isinstance(number, float | int) and not abs(number) <= MAX_MAGNITUDE:
            code = "not_finite" if number != number or abs(number) == math.inf else "invalid_value"
            found = shown(value)
            if isinstance(value, tuple) and len(value) > 7:  # too long to show
                name, found = f"{name}[{index}]", shown(number)
            raise InvalidInput(
                f"{name} must be finite and within ±{MAX_MAGNITUDE:g}, not {found}.", code=code
            )


def _are_small_floats(value: object) -> bool:
    try:
        return isinstance(value, tuple) and math.hypot(*value) <= MAX_MAGNITUDE
    except (TypeError, OverflowError):
        return False


def check_points(
    times: tuple[float, ...], fewest: int, most: int, **columns: tuple[object, ...] | None
) -> None:
    """Of a chunk or a trajectory."""
    if not fewest <= len(times) <= most:
        raise InvalidInput(
            f"times must have {fewest} to {most} entries, not {len(times)}.", code="wrong_length"
        )
    for name, column in columns.items():
        if column is not None and len(column) != len(times):
            raise InvalidInput(
                f"{name} must have an entry for each of the {len(times)} times, not {len(column)}.",
                code="wrong_length",
            )
    for index, (before, time) in enumerate(pairwise(times), start=1):
        if time - before < SHORTEST_STEP:
            raise InvalidInput(
                f"times must rise, by 0.1 ms or more a point; times[{index}] is {time:.9g}, "
                f"after {before:.9g}."
            )


def check_shapes(field: str, shapes: tuple[Shape, ...], most: int) -> None:
    if len(shapes) > most:
        raise InvalidInput(
            f"{field} must have {most} entries at most, not {len(shapes)}. Merge some.",
            code="wrong_length",
        )
    for index, shape in enumerate(shapes):
        for name in shape.__struct_fields__:
            if (value := getattr(shape, name)) is not None:
                _check_figure(f"{field}[{index}].{name}", name, value)


def _check_figure(path: str, name: str, value: float | tuple[float, ...]) -> None:
    numbers = value if isinstance(value, tuple) else (value,)
    most, unit = (_FASTEST, "m/s") if name == "velocity" else (_FURTHEST, "m")
    if not (size := math.hypot(*numbers)) <= most:
        check_numbers(path, value)
        raise InvalidInput(f"{path} must be within {most:g} {unit}, not {shown(value)}. Give SI.")
    if name in ("radius", "size") and min(numbers) <= 0:
        raise InvalidInput(f"{path} must be above 0, not {shown(value)}.")
    if name == "normal" and size < 1e-6:
        raise InvalidInput(f"{path} has no length. Point it to the free side: [0, 0, 1] is up.")
    if name == "quat_xyzw":
        check_quaternion(path, numbers)


def check_names(**names: str) -> None:
    for field, name in names.items():
        if not 1 <= len(name) <= MAX_NAME_LENGTH:
            raise InvalidInput(f"{field} must be a name of 1 to {MAX_NAME_LENGTH} characters.")


def check_axes(axes: tuple[Axis, ...]) -> None:
    if not axes or len({*axes}) < len(axes):
        raise InvalidInput(f"axes must name one or more of {', '.join(AXES)}, each once.")


def check_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and value <= 0:
            raise InvalidInput(f"{name} must be above 0, not {value:g}.")


def check_not_negative(name: str, values: tuple[float, ...]) -> None:
    if any(value < 0 for value in values):
        raise InvalidInput(f"{name} must not be negative, not {shown(values)}.")
