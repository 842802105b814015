"""One browser tab: what its page asks, wired to a pilot, and the beat that the page draws."""

import asyncio
import json
import math
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import viser

from controlsvc.client import Client
from controlsvc.errors import InvalidInput
from controlsvc.pose import Pose
from controlsvc.protocol.episodes import MAX_TASK_LENGTH
from controlsvc.view import actions
from controlsvc.view.driving import Offer
from controlsvc.view.episodes import EpisodeClick, EpisodeDesk, episode_facts, offered
from controlsvc.view.feed import Feed
from controlsvc.view.hand import Hand
from controlsvc.view.moves import STEPS, Jog
from controlsvc.view.pilot import Pilot
from controlsvc.view.placing import place
from controlsvc.view.playback import Playback
from controlsvc.view.readout import Readout, alarms, cautions
from controlsvc.view.scene import Scene
from controlsvc.view.server import run_script, wire_name
from controlsvc.view.sight import MAX_AGE_S, STALLED, Sight
from controlsvc.view.stop_button import StopButton
from controlsvc.view.traces import LIVE_S
from controlsvc.view.wording import in_page_words

_PERIOD_S = 0.02
_BEAT_S = 0.1
_MAX_WAITING = 100  # clicks; more are dropped
_STYLE, *_SCRIPTS = (
    files(__package__).joinpath(name).read_text("utf-8")
    for name in ("page.css", "panel.js", "page.js")
)


@dataclass(kw_only=True)
class Shared:
    """What all tabs have in common."""

    feed: Feed
    scene: Scene
    stop_button: StopButton
    connect: Callable[[], Client]
    lent: Client | None
    may_command: bool  # False with a watcher's key
    records: Sequence[Path]
    mesh_folders: Sequence[Path]
    tabs: Mapping[int, "Tab"]
    readout: Readout | None = None
    driven_at: float = -math.inf  # when a tab last had control


class Tab(threading.Thread):
    """Made in viser's event loop. Clicks and drags are queued for this thread, which alone drives
    the pilot. The callbacks are coroutines: viser would run functions in a pool, out of order."""

    def __init__(self, page: viser.ClientHandle, shared: Shared) -> None:
        super().__init__(name="controlsvc tab", daemon=True)
        feed, clock = shared.feed, time.monotonic
        self._shared, self._sight = shared, Sight(feed.frozen, clock)
        connect = shared.connect if shared.may_command else None
        self._pilot = (
            Pilot(connect, feed.robot, shared.scene.model, self._sight, clock, feed.is_leased)
            if shared.lent is None
            else Hand(shared.lent, lambda: feed.state, self._sight, clock)
        )
        self._has_pendant = shared.may_command and shared.lent is None
        self._desk = EpisodeDesk(shared.connect, self._sight, clock)
        self._playback = Playback(page, feed, shared.records, shared.mesh_folders, clock)
        self._control = ""
        self._closed = threading.Event()
        self._actions: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._handles = {
            group: self._add_handle(page, f"/handle{i}" if group else "/handle", group)
            for i, group in enumerate(feed.robot.arms or ("",))
        }
        # Unseen controls carry these: a script for each beat would have the scene drawn anew.
        self._beat = page.gui.add_text("beat", "", visible=False)
        echo = page.gui.add_number("echo", 0.0, visible=False)
        echo.on_update(self._echoed)
        action = page.gui.add_text("action", "", visible=False)
        action.on_update(self._asked)
        wires = {
            "beat": wire_name(self._beat),
            "echo": wire_name(echo),
            "action": wire_name(action),
        }
        settings = self._settings(page) | wires
        run_script(page, "\n".join([*_SCRIPTS, f"controlsvc.connected({json.dumps(settings)});"]))
        self._send_beat()

    @property
    def in_control(self) -> bool:
        return self._pilot.in_control

    def stopped(self) -> None:
        self._actions.put(self._pilot.stop)

    def close(self) -> None:
        """Have the thread release control and end."""
        self._closed.set()
        self._playback.wanted_name = None

    def run(self) -> None:
        try:
            while not self._closed.wait(_PERIOD_S):
                with suppress(queue.Empty):
                    while not self._closed.is_set():
                        self._actions.get_nowait()()
                self._pilot.step()
                self._desk.note.review()
                if self._playback.wanted_name is not None:
                    self._pilot.let_go()  # nobody moves an arm that is not in the picture
                if not self._closed.is_set():
                    self._show_handles()
                if self.in_control:
                    self._shared.driven_at = time.monotonic()
                else:  # a slow disk must not hold up the pilot
                    self._playback.step()
        finally:
            self._closed.set()
            self._pilot.let_go()

    @property
    def _shows_arm(self) -> bool:
        return self._playback.wanted_name is None and self._playback.shown is None

    def _settings(self, page: viser.ClientHandle) -> dict[str, Any]:
        """What the page is built from."""
        shared, robot = self._shared, self._shared.feed.robot
        return {
            "stop": shared.stop_button.wire_name,
            "owner": str(page.client_id),
            "maxAgeMs": 1000 * MAX_AGE_S,
            "stalled": STALLED,
            "style": _STYLE,
            "robot": robot.name,
            "groups": [
                {"name": name, "joints": own.joint_names, "gripper": own.gripper is not None}
                for name, own in (robot.by_group or {"": robot}).items()
                if own.rolling is None
            ],
            "places": [[button.value for button in each] for each in self._pilot.places],
            "pendant": self._has_pendant,
            "mayCommand": shared.may_command,
            "steps": [f"{length:g} mm, {angle:g}°" for length, angle in STEPS],
            "plotSeconds": LIVE_S,
            "taskLength": MAX_TASK_LENGTH,
            "layers": {
                title: [node.name for node in nodes] for title, nodes in shared.scene.layers.items()
            },
        }

    def _add_handle(
        self, page: viser.ClientHandle, path: str, group: str
    ) -> viser.TransformControlsHandle:
        async def dragged(event: viser.TransformControlsEvent) -> None:
            try:
                pose = Pose(position=handle.position, quat_xyzw=np.roll(handle.wxyz, -1))
            except InvalidInput:
                self._actions.put(self._pilot.end_drags)
            else:
                if self._shows_arm:
                    seen = self._sight.seen
                    self._actions.put(partial(self._pilot.drag, event.phase, pose, seen, group))

        handle = page.scene.add_transform_controls(
            path, scale=0.25 * self._shared.scene.size, depth_test=False, visible=False
        )
        handle.on_update(dragged)
        return handle

    async def _echoed(self, event: viser.GuiEvent[viser.GuiNumberHandle[float]]) -> None:
        self._sight.echoed(event.target.value)

    async def _asked(self, event: viser.GuiEvent[viser.GuiTextHandle]) -> None:
        if (sent := actions.parse(event.target.value)) is None:
            return
        seen, pilot = min(sent.seen, self._sight.seen), self._pilot
        match action := sent.action:
            case actions.OpenRecord():
                self._playback.wanted_name = action.name
            case actions.Scrub():
                self._playback.wanted_frame = action.frame
            case _ if self._actions.qsize() >= _MAX_WAITING or not self._shared.may_command:
                pass
            case EpisodeClick():
                self._actions.put(partial(self._desk.click, action, seen))
            case actions.Click() if self._shows_arm:
                self._actions.put(partial(pilot.click, action.button, seen, action.group))
            case Jog() if self._shows_arm and isinstance(pilot, Pilot):
                self._actions.put(partial(pilot.jog, action, seen))

    def _send_beat(self) -> None:
        """From the event loop, since both threads wait for seconds on a daemon that is silent."""
        if self._closed.is_set():
            return
        feed, pilot, playback = self._shared.feed, self._pilot, self._playback
        state, episode = feed.state, feed.episode
        troubles = *(alarms(state) if state else ()), pilot.note, self._desk.note.text
        has_buttons = self._has_pendant and self._shows_arm
        self._control = self._who_has_control()
        beat = {
            "blind": self._sight.trouble(),
            "alarms": [
                *(in_page_words(text, has_buttons) for text in troubles if text),
                playback.note.text,
            ],
            "cautions": cautions(state, has_buttons, pilot.in_control) if state else [],
            "stopped": state is not None and state.stopped,
            "driver": feed.daemon.driver,
            "control": self._control,
            "inControl": pilot.in_control,
            "readout": self._shared.readout,
            "buttons": _labelled(pilot.buttons),
            "groupButtons": {name: _labelled(each) for name, each in pilot.group_buttons.items()},
            "question": pilot.question,
            "episode": episode
            and {
                "number": episode.number,
                "running": episode.running,
                "nextTask": episode.next_task,
                "facts": episode_facts(episode),
                "buttons": offered(episode),
            },
            "records": playback.names,
            "record": playback.shown,
            "time": time.monotonic(),  # last: whatever is above was so by this time
        }
        self._beat.value = json.dumps(beat)  # type: ignore[misc]  # mypy misses viser's setter
        asyncio.get_running_loop().call_later(_BEAT_S, self._send_beat)

    def _who_has_control(self) -> str:
        shared, holder = self._shared, self._shared.feed.daemon.lease_holder
        if self.in_control:
            return "This page has control"
        if shared.feed.state is None:
            return "Who has control is unknown"
        if any(tab.in_control for tab in shared.tabs.values()):
            told = "Another page has control"
        elif shared.feed.detailed_at < shared.driven_at:
            return self._control  # `holder` is still that tab
        elif holder is None:
            told = "Nobody has control"
        else:
            told = "Another program has control"
            told += "" if holder == "a client" else f" (key {holder})"
        return told

    def _show_handles(self) -> None:
        for group, handle in self._handles.items():
            if (pose := self._pilot.handle_pose(group)) is not None:
                place(handle, pose)
            handle.visible = self._shows_arm and self._pilot.has_handle(group)


def _labelled(offer: Offer) -> dict[str, bool]:
    return {button.value: ready for button, ready in offer.items()}
