"""Follows a daemon's state, and gives every tab the scene, the readout and a stop button."""

import math
import os
import threading
import time
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import viser

from controlsvc.client import Client
from controlsvc.errors import ControlError, Refused
from controlsvc.view.feed import Feed
from controlsvc.view.readout import readout
from controlsvc.view.scene import Scene
from controlsvc.view.server import Server
from controlsvc.view.stop_button import StopButton
from controlsvc.view.tab import Shared, Tab
from controlsvc.view.traces import LiveTraces

_FRAME_S, _UNWATCHED_FRAME_S = 1 / 30, 0.25
_READOUT_S = 0.15
_RELOAD_S = 3.0
_ROOM_TO_ROLL = 2.2


class Viewer:
    """`url` is the page's; `missing_meshes` names those that could not be found or read."""

    def __init__(
        self,
        server: Server,
        connect: Callable[[], Client],
        mesh_folders: Sequence[Path],
        lent: Client | None = None,
        records: Sequence[Path] = (),
    ) -> None:
        self.url = server.url
        self._server, self._traces = server, LiveTraces()
        self._tabs: dict[int, Tab] = {}
        self._seen, self._closed = threading.Event(), threading.Event()
        self._next_readout = 0.0
        self._failure: BaseException | None = None
        with ExitStack() as stack:
            self._arm, stopper = (stack.enter_context(connect()) for _ in range(2))
            stopper.now()  # connects, so that the first stop need not
            self._feed = feed = Feed(self._arm, time.monotonic)
            self._scene = Scene(server.scene, feed.robot, feed.model, mesh_folders)
            self._scene.update(self._arm.state())
            self._shared = Shared(
                feed=feed,
                scene=self._scene,
                stop_button=StopButton(server, stopper, self._stopped),
                connect=connect,
                lent=lent,
                may_command=lent is not None or _may_command(self._arm),
                records=records,
                mesh_folders=mesh_folders,
                tabs=self._tabs,
            )
            self._clients = stack.pop_all()
        self.missing_meshes = self._scene.meshes.missing
        self._set_stage()
        server.on_client_connect(self._opened)
        server.on_client_disconnect(self._left)
        self._thread = threading.Thread(target=self._follow, name="controlsvc view", daemon=True)
        self._thread.start()

    def open_browser(self) -> None:
        # Without a desktop, a text browser would take over the terminal.
        if os.name != "posix" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
            threading.Thread(target=webbrowser.open, args=(self.url,), daemon=True).start()

    def wait_for_tab(self, timeout: float) -> bool:
        """Whether a browser has shown the page, or does within `timeout` [s]."""
        return self._seen.wait(timeout)

    def wait_until_unwatched(self) -> None:
        """Serve until no tab has been open for longer than a reload takes."""
        watched_at = time.monotonic()
        while self._thread.is_alive() and time.monotonic() < watched_at + _RELOAD_S:
            time.sleep(_FRAME_S)
            if self._tabs:
                watched_at = time.monotonic()

    def wait(self) -> None:
        """Serve until the viewer cannot go on, and raise the reason."""
        self._thread.join()
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        self._closed.set()
        tabs = list(self._tabs.values())
        for tab in tabs:
            tab.close()
        for thread in (*tabs, self._thread):
            thread.join(timeout=10.0)
        self._clients.close()

    def _set_stage(self) -> None:
        server, size = self._server, self._scene.size
        position, look_at = size * np.array([(1.8, 1.05, 1.05), (0.2, 0.0, 0.48)])
        if self._feed.robot.groups:  # from farther off, so that every handle is in sight
            look_at = self._scene.box.mean(axis=0)
            position = look_at + math.dist(*self._scene.box) * np.array([1.9, 0.5, 0.75])
        if self._feed.robot.rolling:  # and the floor that it drives on
            position = look_at + _ROOM_TO_ROLL * (position - look_at)
        server.initial_camera.position, server.initial_camera.look_at = position, look_at
        server.initial_camera.fov = 0.7
        # Without a graphics card, as on most controller PCs, these cost more than all the rest.
        server.scene.configure_default_lights(cast_shadow=False)
        server.scene.configure_environment_map(None)
        server.scene.add_light_hemisphere(
            "/sky", intensity=2.0, ground_color=(110, 115, 125), position=(0, 0, 1)
        )
        server.gui.configure_theme(show_logo=False, show_share_button=False)

    async def _opened(self, page: viser.ClientHandle) -> None:
        if not self._closed.is_set() and self._server.admit(page.client_id):
            tab = self._tabs[page.client_id] = Tab(page, self._shared)
            tab.start()
            self._seen.set()

    async def _left(self, page: viser.ClientHandle) -> None:
        if tab := self._tabs.pop(page.client_id, None):
            tab.close()

    def _stopped(self) -> None:
        for tab in self._tabs.values():
            tab.stopped()

    def _follow(self) -> None:
        try:
            while not self._closed.wait(_FRAME_S if self._tabs else _UNWATCHED_FRAME_S):
                self._feed.refresh()
                if self._tabs:
                    self._show_state()
                else:
                    self._shared.readout = None  # the next tab must not be shown an old one
        except Exception as failure:  # the feed grows old, which the pages say
            self._failure = failure

    def _show_state(self) -> None:
        feed, scene = self._feed, self._scene
        if (state := feed.state) is None:
            self._shared.readout = None
            return
        with self._server.atomic():
            scene.update(state)
        self._traces.add(state)
        if time.monotonic() >= self._next_readout:
            self._next_readout = time.monotonic() + _READOUT_S
            masses = {name: marks.masses for name, marks in scene.marks.items()}
            self._shared.readout = readout(feed.robot, state, masses, self._traces.curves())
            with suppress(ControlError):  # the feed is about to meet it too
                feed.refresh_details()
                # At this pace, however often a client replaces the obstacles.
                surroundings = self._arm.surroundings()
                with self._server.atomic():
                    scene.clearance.show_surroundings(surroundings)


def _may_command(arm: Client) -> bool:
    """The daemon tells a key's role only by refusing it. So give the task that it has already."""
    task = ""
    with suppress(Refused):  # without a folder for episodes, giving one is refused as well
        task = arm.episode().next_task
    try:
        arm.set_episode_task(task)
    except Refused as refusal:
        return refusal.code != "watch_only"
    return True
