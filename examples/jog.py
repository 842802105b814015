"""Jog the tool from the keyboard. `controlsvc view` shows a simulated arm move.

controlsvc run panda
python examples/jog.py [ENDPOINT]
"""

import os
import select
import sys
import termios
import tty
from contextlib import contextmanager

import numpy as np

from controlsvc import Client
from controlsvc.errors import Refused

HELP = """Hold a key to move along or about the base axes.
  w s: x    a d: y    r f: z        l j: about x    i k: about y    u o: about z
  space: stop    e: enable    q: quit"""
SPEEDS = np.diag([0.05] * 3 + [0.3] * 3)  # [m/s, rad/s]
TWISTS = dict(zip("warliu", SPEEDS, strict=True)) | dict(zip("sdfjko", -SPEEDS, strict=True))
HOLD_S = 0.15  # a terminal reports no release, only that a key has ceased to repeat


@contextmanager
def keyboard():
    """Yields a function that waits up to 20 ms, and returns what was typed."""

    def typed():
        ready = select.select([0], [], [], 0.02)[0]
        keys = (os.read(0, 1024) or b"q").decode(errors="replace") if ready else ""
        return keys.partition("\x1b")[0].lower()  # an arrow key's code ends in a letter

    settings = termios.tcgetattr(0)
    tty.setcbreak(0)
    try:
        yield typed
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, settings)


def jog(arm, typed):
    twist, pressed_at = np.zeros(6), -np.inf
    while "q" not in (keys := typed()):
        try:
            if " " in keys:
                pressed_at = -np.inf
                arm.stop()
            elif "e" in keys:
                arm.enable()
            elif keys[-1:] in TWISTS:
                twist, pressed_at = TWISTS[keys[-1]], arm.now()
            if (idle := arm.now() - pressed_at) < 2 * HOLD_S:
                arm.servo_twist(twist if idle < HOLD_S else np.zeros(6))
            print(*(f"{x:7.3f}" for x in arm.state().pose.position), "m", end="\r", flush=True)
        except Refused as refusal:
            pressed_at = -np.inf
            print(f"\n{refusal.message}")


if __name__ == "__main__":
    if not sys.stdin.isatty():
        sys.exit("Run this in a terminal: it reads single keys.")
    with Client(*sys.argv[1:2]) as arm, keyboard() as typed:
        arm.enable()
        print(HELP, flush=True)
        jog(arm, typed)
