"""A YAM on a rolling base of each kind."""

import math

import tomlkit

from controlsvc.robot import load_robot

CORNERS = {"a": (0.25, 0.22), "b": (0.25, -0.22), "c": (-0.25, 0.22), "d": (-0.25, -0.22)}
MOTOR = {"max_velocity": 28.0, "max_torque": 3.0, "armature": 0.003, "coulomb": 0.05}
_OMNI = {name: math.radians(angle) for name, angle in zip("abc", (150, -90, 30), strict=True)}
WHEELS = {
    "differential": {"a": {"position": (0, 0.25)}, "b": {"position": (0, -0.25)}},
    "omni": {
        name: {"position": (0.4 * math.sin(a), -0.4 * math.cos(a)), "heading_rad": a}
        for name, a in _OMNI.items()
    },
    "mecanum": {
        name: {"position": (x, y), "roller_angle_rad": -math.copysign(math.pi / 4, x * y)}
        for name, (x, y) in CORNERS.items()
    },
    "casters": {
        name: {
            "position": place,
            "heading_rad": 0.3,
            "offset_m": 0.02,
            "sideways_offset_m": -0.004,
            "coupling": 0.44,
            "steering": MOTOR,
        }
        for name, place in CORNERS.items()
    },
}


def base_robot(folder, kind, *, drive=None, motor=None, bus=None, arm=None, **base):
    """`drive` is the table of every wheel's drive, and `motor` adds keys to every motor's."""
    wheels, ids = {}, iter(range(1, 17))
    for name, wheel in WHEELS[kind].items():
        wheels[name] = own = {"radius_m": 0.05, **wheel, "rolling": MOTOR}
        for key in (key for key in ("steering", "rolling") if key in own):
            own[key] = own[key] | (motor or {})
            if drive:
                own[key]["drive"] = {"bus": "base", "id": next(ids), **drive}
    base = {"kind": kind, "mass_kg": 30.0, "size_m": (0.5, 0.5, 0.2), "wheels": wheels} | base
    base |= {"speed_m_s": 0.3, "acceleration_m_s2": 0.3, "acceleration_rad_s2": 0.5}
    if kind == "differential":
        base["supports"] = [(0.3, 0.0), (-0.3, 0.0)]
    settings = {"format": 1, "name": kind, "base": base}
    arm = {"robot": "yam", "base": {"position": (0.02, 0.0, 0.25)}, **(arm or {})}
    settings["groups"] = {"arm": arm}
    if drive:
        settings["buses"] = {"base": {"device": "can1", **(bus or {})}}
    (folder / "robot.toml").write_text(tomlkit.dumps(settings))
    return load_robot(folder / "robot.toml")
