"""Robot files with force sensors."""

from controlsvc.robot import load_robot
from tests.commissioning.rig import copy_of

WRIST = '[sensors.wrist]\nframe = "link6"\n'


def yam_file(folder, tables=WRIST):
    path = copy_of("yam", folder)
    path.write_text(f"{path.read_text()}\n{tables}\n")
    return path


def yam(folder, tables=WRIST):
    return load_robot(yam_file(folder, tables))


def two_yams_file(folder, tables=""):
    """The left one has a sensor in its own file, and the right one none."""
    yam_file(folder)
    path = folder / "two.toml"
    path.write_text(
        'format = 1\nname = "two"\n'
        '[groups.right]\nrobot = "plain/yam"\n'
        'base.position = [0, -0.4, 0]\nbuses.arm.device = "can1"\n'
        f'[groups.left]\nrobot = "./yam"\nbase.position = [0, 0.4, 0]\n{tables}\n'
    )
    (folder / "plain").mkdir()
    copy_of("yam", folder / "plain")
    return path
