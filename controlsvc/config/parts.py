"""What can collide, by name and by number. Records store the numbers.

Numbers run through the links that have shapes, what each group holds, the table and the obstacles.
"""

from controlsvc.config.schema import Group, Robot
from controlsvc.layout import OBSTACLES


def part_names(robot: Robot) -> list[str]:
    held = (of_group(group, "held") for group in robot.groups)
    obstacles = (f"obstacle{index}" for index in range(OBSTACLES))
    return [*robot.settings.shapes.links, *held, "table", *obstacles]


def of_group(group: Group, name: str) -> str:
    return f"{group.name}_{name}" if group.name else name
