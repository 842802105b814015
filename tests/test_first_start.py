"""A first start compiles what its robot needs, on several cores."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from numba.core.errors import NumbaError

from controlsvc import jit
from controlsvc.jit.extras import Extra
from controlsvc.layout import Layout, PerJoint, Rows
from controlsvc.robot import load_robot
from controlsvc.runtime import tick
from controlsvc.runtime.warm_up import warming_up


class Spring(Layout):
    stiffness: float
    stretch: PerJoint


def energy(spring: Spring, stretch: PerJoint, count: int) -> float:
    if count < 0:
        raise ValueError("a negative count")
    total = 0.0
    for i in range(count):
        total += 0.5 * spring.stiffness * stretch[i] ** 2
    return total


@pytest.fixture
def deferred(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "cache_root", lambda: tmp_path)
    extra = Extra()
    return extra, extra.defer(jit.kernel(energy))


def test_a_deferred_kernel_is_compiled_when_it_is_provided_and_not_with_its_caller(deferred):
    extra, callee = deferred

    @jit.kernel
    def caller(springs: Rows[Spring], count):
        return callee(springs[0], springs[0].stretch, count) if count else -1.0

    spring = Spring()
    spring.stiffness, spring.stretch[:2] = 4.0, (1.0, 2.0)
    assert caller(spring.array, 0) == -1.0
    assert not callee.signatures + callee.inner.signatures
    with pytest.raises(RuntimeError, match=r"energy.* is not provided"):
        caller(spring.array, 2)
    extra.provide()
    assert caller(spring.array, 2) == 10.0
    with pytest.raises(ValueError, match="a negative count"):
        caller(spring.array, -1)


def test_a_deferred_kernel_takes_only_the_arrays_that_it_was_declared_for(deferred):
    _, callee = deferred
    caller = jit.kernel(lambda springs, stretch: callee(springs[0], stretch, 1))
    for unfit in np.zeros(4)[::2], np.zeros((2, 2)), np.zeros(2, np.float32):
        with pytest.raises(NumbaError):
            caller(Spring().array, unfit)


def test_an_open_chains_tick_holds_no_code_for_closed_ones():
    with warming_up(load_robot("panda")):
        pass
    (compiled,) = tick.sense.overloads.values()
    names = [each.name for each in compiled.library._get_module_for_linking().global_variables]
    assert any("mass_matrix" in name for name in names)
    assert not any("close_loops" in name for name in names)


KERNELS = """
import os, time
import numba
from controlsvc.jit import kernel
from controlsvc.jit.sharing import compile_for_parent, sharing

first, second = kernel(lambda x: 2 * x), kernel(lambda x: 3 * x)
CALLS = [(first, 1), (second, 1.0)]

def start(meanwhile):
    os.sched_getaffinity = lambda _: {0, 1}
    with sharing(dict(enumerate(CALLS)), "shared"):
        meanwhile()
    print(first(1), second(1.0), len(first.stats.cache_hits) + len(second.stats.cache_hits))

def until_cached():
    for _ in range(1200):
        if not (first.is_missing((numba.int64,)) or second.is_missing((numba.float64,))):
            return
        time.sleep(0.1)

if __name__ == "__main__":
    from shared import CALLS  # under the name that the parent has for this module
    open(os.environ["NOTE"], "w").write(str(os.getpid()))
    exec(os.environ["HELPER"])
"""


@pytest.fixture
def start(tmp_path):
    """Starts a process that shares two kernels with a helper, which runs the code `helper`."""
    (tmp_path / "shared.py").write_text(KERNELS)

    def start(meanwhile, helper="compile_for_parent(CALLS)"):
        settings = {"CONTROLSVC_CACHE_DIR": "cache", "NOTE": "helper", "HELPER": helper}
        environment = os.environ | settings | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-c", f"from shared import *; start({meanwhile})"]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=PIPE, text=True)

    return start


def test_a_helper_compiles_meanwhile_and_none_starts_once_all_is_cached(start, tmp_path):
    assert start("until_cached").communicate()[0].split() == ["2", "3.0", "2"]
    (tmp_path / "helper").unlink()
    assert start("lambda: time.sleep(1)").communicate()[0].split() == ["2", "3.0", "2"]
    assert not (tmp_path / "helper").exists()


def test_what_a_helper_takes_and_fails_at_is_compiled_anyway(start):
    waits = "lambda: [time.sleep(0.1) for _ in range(600) if not os.path.exists('taken')]"
    helper = "os.read(0, 2); open('taken', 'w'); os.abort()"
    assert start(waits, helper).communicate()[0].split() == ["2", "3.0", "0"]


def test_a_helper_does_not_outlive_a_start_that_is_killed(start, tmp_path):
    stuck = "first.__class__.compile = lambda *_: (open('busy', 'w'), time.sleep(60))"
    with start("lambda: time.sleep(60)", f"{stuck}; compile_for_parent(CALLS)") as parent:
        assert eventually((tmp_path / "busy").exists)
        status = Path("/proc", (tmp_path / "helper").read_text(), "cmdline")
        assert is_running(status)
        parent.kill()
    assert eventually(lambda: not is_running(status), seconds=20)


def test_a_start_without_a_cache_says_so_and_ends_with_its_gateway(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {"CONTROLSVC_CACHE_DIR": str(tmp_path / "file" / "cache")}
    options = "--supervised", "--driver", "mujoco", "--endpoint", f"ipc://{tmp_path}/socket"
    command = [sys.executable, "-m", "controlsvc", "run", "panda", *options]
    with subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE) as gateway:
        try:
            reports = (json.loads(line) for line in gateway.stdout)
            report = next(each for each in reports if each.get("fraction") != 0.0)
            (loop,) = Path(f"/proc/{gateway.pid}/task/{gateway.pid}/children").read_text().split()
        finally:
            gateway.kill()
    assert "CONTROLSVC_CACHE_DIR" in report["activity"]
    assert report["fraction"] < 0.1
    assert eventually(lambda: not is_running(Path("/proc", loop, "cmdline")))


def is_running(cmdline):
    try:
        return bool(cmdline.read_bytes())  # a zombie has none
    except OSError:
        return False


def eventually(condition, seconds=50):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()
