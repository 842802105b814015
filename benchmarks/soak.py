"""Two YAMs on emulated drives draw figure-eights for ten minutes, with all their shapes, a recorder
and a viewer that Chromium shows. And what four arms cost beside one, with the work on their buses.

Memory is compared from the end of the first fifth, when the queues are full, to the end. The
browser draws without a graphics card, so it gets only the time that the others leave.
"""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks._live import child, main
from benchmarks.flood import memory_kb
from benchmarks.scenarios import Trial, sides
from controlsvc import Client
from controlsvc.cli.demo import follow_figure_eight
from controlsvc.figure_eight import FigureEight
from controlsvc.robot import load_robot
from controlsvc.service.launch import launch
from controlsvc.view import serve_view

_ROBOT = "yam_bimanual"
_FLAGS = (
    *("--headless", "--no-sandbox", "--enable-unsafe-swiftshader"),
    "--remote-debugging-port=0",  # without which it would end at once
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def view(endpoint):
    with serve_view(endpoint, port=0) as viewer:
        print(viewer.url, flush=True)
        print(viewer.wait_for_tab(120.0), flush=True)
        viewer.wait()


def endure(seconds):
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        options = "--driver=emulated", f"--record={folder / 'run.mcap'}"
        daemon = stack.enter_context(launch(_ROBOT, *options))
        viewer = stack.enter_context(child(view, daemon.endpoint))
        command = "nice", "-n19", browser, *_FLAGS, f"--user-data-dir={folder}"
        url = viewer.stdout.readline().strip()
        page = subprocess.Popen([*command, url], stderr=subprocess.DEVNULL)
        stack.callback(page.terminate)
        assert viewer.stdout.readline().strip() == "True", "No tab has shown the page."
        robot = stack.enter_context(Client(daemon.endpoint))
        robot.enable()
        robot.move_home()
        pids = {"loop": daemon.loop_pid, "gateway": daemon.process.pid, "viewer": viewer.pid}
        memory = {name: [] for name in pids}

        def note_memory():
            for _ in range(10):
                time.sleep(seconds / 10)
                for name, pid in pids.items():
                    memory[name].append(memory_kb(pid))

        noting = threading.Thread(target=note_memory)
        noting.start()
        report = follow_figure_eight(robot, load_robot(_ROBOT).groups, seconds)  # raises on a fault
        noting.join()
        report["record_mb"] = round((folder / "run.mcap").stat().st_size / 1e6)
    return report | {"memory_growth_kb": {name: kb[-1] - kb[1] for name, kb in memory.items()}}


def yams(count, folder):
    """A player of ticks of so many YAMs in a row, which returns each's time [ns]."""
    path = Path(folder, f"{count}.toml")
    groups = [
        f'[groups.arm{i}]\nrobot = "yam"\nbase.position = [0, {0.61 * i}, 0]\n'
        f'buses.arm.device = "can{i}"\n'
        for i in range(count)
    ]
    path.write_text(f'format = 1\nname = "yams"\n{"".join(groups)}', encoding="utf-8")
    trial, clock = Trial(load_robot(path), driver="emulated").at_home(), time.perf_counter_ns
    paths = [(arm, FigureEight(arm.state().pose, arm.now(), 0.6)) for arm in sides(trial)]
    rig, controller, spent = trial.driver.rig, trial.controller, [0]

    def counted(call, sign):
        def run(*arguments):
            began = clock()
            result = call(*arguments)
            spent[0] += sign * (clock() - began)
            return result

        return run

    # The emulators run inside the driver's calls, and real drives would not.
    rig.advance = counted(rig.advance, -1)
    for bus in rig.buses.values():
        bus.send, bus.take = counted(bus.send, -1), counted(bus.take, -1)
    for owner, name in (trial.driver, "read"), (trial.driver, "write"), (controller, "tick"):
        setattr(owner, name, counted(getattr(owner, name), 1))
    controller.requests.take = counted(controller.requests.take, 1)

    def play():
        times = []
        for _ in range(50):
            spent[0] = 0
            for arm, figure in paths:
                arm.servo(*figure.at(arm.now() + 0.01))
            trial.step()
            times.append(spent[0])
        return times

    return play


def scaling(rounds):
    with tempfile.TemporaryDirectory() as folder:
        plays = yams(1, folder), yams(4, folder)
    one, four = np.median([[play() for play in plays] for _ in range(rounds)], axis=(0, 2)) / 1e3
    return {"one_us": one, "four_us": four, "ratio": four / one}


def measure(quick):
    return {"four_arms": scaling(5 if quick else 50)} | endure(10 if quick else 600)


if __name__ == "__main__":
    main(measure)
