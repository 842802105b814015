"""Imports run one way, as docs/architecture.md draws them."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BASICS = "children", "errors", "layout", "names", "pose", "shapes", "text", "turns"

# What each part may import, besides itself and the basics. `cli` may import anything.
MAY_IMPORT = {
    "controlsvc/children.py": "",
    "controlsvc/layout.py": "",
    "controlsvc/names.py": "",
    "controlsvc/pose.py": "",
    "controlsvc/errors.py": "",
    "controlsvc/shapes.py": "",
    "controlsvc/text.py": "",
    "controlsvc/turns.py": "",
    "controlsvc/protocol": "",
    "controlsvc/client": "protocol",
    "controlsvc/config": "",
    "controlsvc/driver.py": "config",
    "controlsvc/mechanics": "jit transmission",
    "controlsvc/loading": "config defaults mechanics",
    "controlsvc/robot.py": "config loading mechanics",
    "controlsvc/collision": "config jit mechanics robot",
    "controlsvc/control": "collision config driver jit mechanics",
    "controlsvc/link": "config driver protocol.checks protocol.commands "
    "protocol.description protocol.state",
    "controlsvc/runtime": "collision config control driver jit link mechanics robot "
    "protocol.checks protocol.commands protocol.description",
    "controlsvc/drawing": "config.shapes mechanics protocol",
    "controlsvc/records": "config drawing driver link protocol runtime.controller",
    "controlsvc/service": "config driver link protocol records runtime.realtime",
    "controlsvc/ros": "client drawing protocol",
    "controlsvc/view": "client config drawing.members loading.meshes mechanics protocol records",
    "controlsvc/gym": "client protocol.state testing",
    "integrations/lerobot/controlsvc_lerobot": "Client ControlError State client protocol records",
    "drivers": "config driver robot transmission",
}
PLANTS = "drivers/plant/"  # these may import mechanics too
CONTRACT = "drivers/contract"  # tests, which use the command line


def imports(path):
    """The full names of all that a file imports."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def project_imports(path):
    """The project's modules that a file imports, by their names within controlsvc."""
    names = (name for name in imports(path) if name.startswith("controlsvc"))
    return [name.removeprefix("controlsvc.") for name in names]


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_a_part_imports_only_what_it_may(part):
    paths = [ROOT / part] if part.endswith(".py") else sorted((ROOT / part).rglob("*.py"))
    assert paths
    for path in paths:
        place = path.relative_to(ROOT).as_posix()
        allowed = [Path(part).stem, *BASICS, *MAY_IMPORT[part].split()]
        allowed += ["jit", "loading.meshes", "mechanics"] * place.startswith(PLANTS)
        allowed += ["cli", "controlsvc_drivers"] * place.startswith(CONTRACT)
        for name in project_imports(path):
            assert f"{name}.".startswith(tuple(f"{prefix}." for prefix in allowed)), (place, name)


def test_the_drivers_import_each_other_in_no_circle():
    """Imports inside functions count, and so does each package that an import opens on its way."""
    paths = {}
    for path in (ROOT / "drivers").rglob("*.py"):
        parts = path.relative_to(ROOT / "drivers").with_suffix("").parts
        paths[".".join(["controlsvc_drivers", *parts]).removesuffix(".__init__")] = path
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            names = [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                names = [n if (n := f"{origin}.{name}") in paths else origin for name in names]
            for name in names:
                opened = {other for other in paths if name.startswith(f"{other}.")}
                own = {other for other in paths if f"{package}.".startswith(f"{other}.")}
                graph[module] |= {name} | opened - own
    assert "controlsvc_drivers.plant.built_in" in graph["controlsvc_drivers.plant"]
    TopologicalSorter(graph).prepare()  # raises CycleError


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("from controlsvc import Client, Pose", {"numba", "can", "mujoco", "bs4"}),
        ("import controlsvc.drawing", {"numba", "trimesh", "zmq"}),
        ("from controlsvc.records import read_episode", {"numba", "trimesh", "zmq"}),
        ("import controlsvc.service.daemon", {"numba", "trimesh", "collada"}),
        ("import controlsvc.runtime.loop", {"zmq", "mcap", "trimesh", "collada"}),
        ("import controlsvc.cli.run", {"trimesh", "collada"}),
        ("import controlsvc.cli.ros, controlsvc.ros.bridge", {"numba", "trimesh"}),
    ],
)
def test_a_process_loads_only_what_it_needs(program, unwanted):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "controlsvc.pose" in loaded
    assert not unwanted & set(loaded)


def test_benchmarks_import_no_tests():
    """Tests import benchmarks, so the other way would close a circle."""
    paths = sorted((ROOT / "benchmarks").rglob("*.py"))
    packages = {name.partition(".")[0] for path in paths for name in imports(path)}
    assert "controlsvc" in packages
    assert "tests" not in packages
