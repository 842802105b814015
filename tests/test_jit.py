import errno
import gc
import io
import os
import pickle
import resource
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError

from controlsvc import jit
from controlsvc.jit import kernel_cache
from controlsvc.jit.compiling import compiling

OUTER = """
from controlsvc.jit import kernel
{}

@kernel
def scaled(x):
    return {} * x
"""
IMPORTS = {
    "from .inner import GAIN": "GAIN",
    "from . import inner": "inner.GAIN",
    "from .inner import *": "GAIN",
    "from kernels.inner import (GAIN as gain)": "gain",
    "import kernels.inner": "kernels.inner.GAIN",
    "import gains": "gains.GAIN",
    "try: import gains\nexcept ImportError: import no_such_module": "gains.GAIN",
}


@pytest.fixture
def run(tmp_path):
    """Run a kernel whose constant is in another file; gives its result and its cache hits."""
    package = tmp_path / "kernels"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "inner.py").write_text("from gains import GAIN")

    def run(gain, cache, statement="from .inner import GAIN"):
        (package / "outer.py").write_text(OUTER.format(statement, IMPORTS[statement]))
        (tmp_path / "gains.py").write_text(f"GAIN = {gain}")
        program = "from kernels.outer import scaled; print(scaled(1), len(scaled.stats.cache_hits))"
        environment = os.environ | {"CONTROLSVC_CACHE_DIR": str(cache)}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_the_cache_is_used_until_an_imported_file_changes(run, tmp_path):
    results = [run(gain, tmp_path / "cache") for gain in (2, 2, 3)]
    assert results == [["2", "0"], ["2", "1"], ["3", "0"]]


@pytest.mark.parametrize("statement", list(IMPORTS)[1:])
def test_an_edit_is_noticed_however_its_file_was_imported(run, tmp_path, statement):
    assert [run(gain, tmp_path / "cache", statement)[0] for gain in (2, 3)] == ["2", "3"]


def test_without_a_folder_to_write_to_kernels_still_run(run, tmp_path):
    (tmp_path / "file").touch()
    assert run(2, tmp_path / "file" / "cache") == ["2", "0"]


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """`jit.kernel`, as if it had never been used."""
    monkeypatch.setattr(jit, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(jit, "declared", set())
    return jit.kernel


def test_a_kernel_that_allocates_does_not_compile_whoever_calls_it(kernel):
    def allocating(count):
        return np.zeros(count)[0]

    assert numba.njit(allocating)(3) == 0
    refused = kernel(allocating)
    for caller in (refused, kernel(lambda n: refused(n)), numba.njit(lambda n: refused(n))):
        with pytest.raises(NumbaError, match="zeros"):
            caller(3)


def test_constants_share_one_compilation_unless_the_kernel_needs_them(kernel):
    twice, item = kernel(doubled), kernel(lambda pair, index: pair[index])
    assert kernel(lambda: twice(1) + twice(2) + item((10, 0.5), 1))() == 6.5
    assert len(twice.inner.signatures) == 1
    assert twice(4) == 8


@jit.kernel
def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)


def test_a_kernel_may_call_itself_and_be_pickled():
    assert factorial(5) == pickle.loads(pickle.dumps(factorial))(5) == 120


def test_kernels_made_by_one_function_keep_their_own_code(kernel):
    def scaling(gain):
        return kernel(lambda x: gain * x)

    assert [scaling(gain)(1) for gain in (2, 3)] == [2, 3]


def test_progress_rises_to_one_while_kernels_compile_and_is_silent_once_they_are_cached(kernel):
    def fractions():
        reported, thresholds = [], gc.get_threshold()
        first, second = kernel(doubled), kernel(halved)
        with compiling(reported.append):
            assert first(second(1.0)) == 1.0
        assert gc.get_threshold() == thresholds
        return reported

    assert [fractions(), fractions()] == [[0.0, 0.5, 1.0], []]


def halved(x):
    return x / 2


def start(cache, program="print(scaled(1), scaled(1.5), len(scaled.stats.cache_hits))"):
    """Runs the kernel in this process, as a new start would. Gives what it printed."""
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as printed:
        patch.setattr(jit, "cache_root", lambda: cache)
        patch.setattr(kernel_cache, "_warned", set())
        exec(program, {"scaled": jit.kernel(doubled)})
    return printed.getvalue().split()


def doubled(x):
    return 2 * x


def replaced_by(make):
    return lambda path: (path.unlink(), make(path))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1  # this is machine code that still unpickles
    path.write_bytes(content)


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-50]),
    "garbage": lambda path: path.write_bytes(b"garbage" * 100),
    "one bit": flip_a_bit,
    "missing": Path.unlink,
    "pipe": replaced_by(os.mkfifo),
    "looped link": replaced_by(lambda path: path.symlink_to(path)),
}
COMPILED, LOADED = ["2", "3.0", "0"], ["2", "3.0", "2"]


@pytest.fixture
def cache(tmp_path):
    assert start(tmp_path) == COMPILED
    return tmp_path


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_compiled_again_and_replaced(cache, damage):
    for path in list(cache.rglob("*.kernel")):
        DAMAGE[damage](path)
    assert [start(cache), start(cache)] == [COMPILED, LOADED]


def test_a_folder_in_an_entrys_place_costs_a_compilation_and_one_warning(cache, caplog):
    for path in list(cache.rglob("*.kernel")):
        replaced_by(Path.mkdir)(path)
    assert start(cache) == COMPILED
    (warning,) = caplog.messages
    assert "every start compiles" in warning
    assert str(cache) in warning


def test_a_file_in_the_folders_place_sends_no_entry_elsewhere(cache):
    (folder,) = cache.iterdir()
    shutil.rmtree(folder)
    folder.touch()
    assert [start(cache), start(cache)] == [COMPILED, COMPILED]


def test_an_unreadable_entry_is_compiled_again(cache, monkeypatch, caplog):
    def denied(path):
        raise PermissionError(errno.EACCES, "Permission denied")  # root is never denied

    monkeypatch.setattr(Path, "read_bytes", denied)
    assert start(cache) == COMPILED
    assert "Permission denied" in caplog.text


def test_a_full_disk_costs_a_warning_and_leaves_nothing_half_written(tmp_path, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        assert start(tmp_path) == COMPILED
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "every start compiles" in caplog.text
    assert not list(tmp_path.glob("*/*"))


def test_no_signature_gets_anothers_code(cache):
    first, second = cache.rglob("*.kernel")
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert start(cache) == COMPILED
