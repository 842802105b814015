"""One browser tab: its controls, wired to a pilot, and the beat that its page echoes."""

import asyncio
import json
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.resources import files

import numpy as np
import viser

from controlsvc.client import Client
from controlsvc.errors import InvalidInput
from controlsvc.pose import Pose
from controlsvc.view.feed import Feed
from controlsvc.view.hand import Hand
from controlsvc.view.pilot import Button, Pilot
from controlsvc.view.placing import place
from controlsvc.view.readout import alarms, cautions
from controlsvc.view.server import run_script, wire_name
from controlsvc.view.sight import MAX_AGE_S, STALLED, Sight
from controlsvc.view.stop_button import StopButton

_PERIOD_S = 0.02
_BEAT_S = 0.1
_SCRIPT = files(__package__).joinpath("page.js").read_text("utf-8")


class Tab(threading.Thread):
    """Made in viser's event loop. Clicks and drags are queued for this thread, which alone drives
    the pilot. The callbacks are coroutines: viser would run functions in a pool, out of order."""

    def __init__(
        self,
        page: viser.ClientHandle,
        connect: Callable[[], Client],
        feed: Feed,
        stop_button: StopButton,
        size: float,
        lent: Client | None,
    ) -> None:
        super().__init__(name="controlsvc tab", daemon=True)
        self._feed, self._sight = feed, Sight(feed.frozen, time.monotonic)
        self._pilot = (
            Pilot(connect, feed.robot, self._sight, time.monotonic)
            if lent is None
            else Hand(lent, lambda: feed.state, self._sight, time.monotonic)
        )
        self._closed = threading.Event()
        self._actions: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._buttons = {button: self._add_button(page, button) for button in Button}
        self._handles = {
            group: self._add_handle(page, f"/handle{i}" if group else "/handle", group, size)
            for i, group in enumerate(feed.robot.groups or ("",))
        }
        # Unseen controls carry these: a script for each beat would have the scene drawn anew.
        self._beat = page.gui.add_text("beat", "", visible=False)
        echo = page.gui.add_number("echo", 0.0, visible=False)
        echo.on_update(self._echoed)
        settings = {
            "beat": wire_name(self._beat),
            "echo": wire_name(echo),
            "stop": stop_button.wire_name,
            "maxAgeMs": 1000 * MAX_AGE_S,
            "stalled": STALLED,
        }
        run_script(page, f"{_SCRIPT}\ncontrolsvc.connected({json.dumps(settings)});")
        self._send_beat()

    def stopped(self) -> None:
        self._actions.put(self._pilot.stop)

    def close(self) -> None:
        """Have the thread release control and end."""
        self._closed.set()

    def run(self) -> None:
        try:
            while not self._closed.wait(_PERIOD_S):
                with suppress(queue.Empty):
                    while not self._closed.is_set():
                        self._actions.get_nowait()()
                self._pilot.step()
                if not self._closed.is_set():
                    self._show_controls()
        finally:
            self._closed.set()
            self._pilot.let_go()

    def _add_button(self, page: viser.ClientHandle, button: Button) -> viser.GuiButtonHandle:
        async def clicked(_: object) -> None:
            self._actions.put(partial(self._pilot.click, button, self._sight.seen))

        # Above the readout, whose changing height would shift them under the mouse.
        handle = page.gui.add_button(button.value, visible=False, order=list(Button).index(button))
        handle.on_click(clicked)
        return handle

    def _add_handle(
        self, page: viser.ClientHandle, path: str, group: str, size: float
    ) -> viser.TransformControlsHandle:
        async def dragged(event: viser.TransformControlsEvent) -> None:
            try:
                pose = Pose(position=handle.position, quat_xyzw=np.roll(handle.wxyz, -1))
            except InvalidInput:
                self._actions.put(self._pilot.end_drags)
            else:
                seen = self._sight.seen
                self._actions.put(partial(self._pilot.drag, event.phase, pose, seen, group))

        handle = page.scene.add_transform_controls(
            path, scale=0.25 * size, depth_test=False, visible=False
        )
        handle.on_update(dragged)
        return handle

    async def _echoed(self, event: viser.GuiEvent[viser.GuiNumberHandle[float]]) -> None:
        self._sight.echoed(event.target.value)

    def _send_beat(self) -> None:
        """From the event loop, since both threads wait for seconds on a daemon that is silent."""
        if self._closed.is_set():
            return
        state = self._feed.state
        beat = {
            "blind": self._sight.trouble(),
            "alarms": [*(alarms(state) if state else ()), self._pilot.note],
            "cautions": cautions(state) if state else [],
            "time": time.monotonic(),
        }
        self._beat.value = json.dumps(beat)  # type: ignore[misc]  # mypy misses viser's setter
        asyncio.get_running_loop().call_later(_BEAT_S, self._send_beat)

    def _show_controls(self) -> None:
        offered = self._pilot.buttons
        # The old go from the bottom up, then the new come from the top down, so that Enable is
        # never in another's row.
        for button in reversed(Button):
            if button not in offered:
                self._buttons[button].visible = False
        for button, ready in offered.items():
            self._buttons[button].disabled, self._buttons[button].visible = not ready, True
        for group, handle in self._handles.items():
            if (pose := self._pilot.handle_pose(group)) is not None:
                place(handle, pose)
            handle.visible = self._pilot.has_handle(group)
