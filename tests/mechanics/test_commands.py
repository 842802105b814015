import sys

import numpy as np
import pytest

from benchmarks.reference import EXAMPLES, error, random_urdf
from controlsvc.robot import build_model, load_robot
from tests.cli.shell import controlsvc, run

PENDULUM = EXAMPLES / "double_pendulum_description/urdf/double_pendulum_simple.urdf"


@pytest.mark.parametrize(
    "q",
    [
        ["-0.3,-0.99,3.39,0.35,0.39,0.3"],
        ["[-0.3, -0.99, 3.39, 0.35, 0.39, 0.3]"],
        [-0.3, -0.99, 3.39, 0.35, 0.39, 0.3],
    ],
)
def test_inspect_gives_the_models_figures_as_json(q):
    report = controlsvc("inspect", "puma560", "--q", *q, "--json").json
    model, q = build_model(load_robot("puma560")), [-0.3, -0.99, 3.39, 0.35, 0.39, 0.3]
    assert (report["q"], report["rank"], report["warnings"]) == (q, 6, [])
    assert report["pose"]["position"] == model.pose(q).position.tolist()
    assert report["mass_matrix"] == model.mass_matrix(q).tolist()
    assert error(report["operational_inertia"], model.operational_inertia(q)) < 1e-10
    assert (
        error(report["effective_mass"], 1 / np.linalg.inv(model.operational_inertia(q)).diagonal())
        < 1e-10
    )
    assert report["gravity_share"][1] == pytest.approx(27.190827 / 186.4)


def test_inspect_shows_home_by_default():
    text = controlsvc("inspect", "puma560").out
    for figure in ("joint6", "-33.21", "0.6259  0.1501  0.6294", "singularity: 0.2317"):
        assert figure in text


def test_inspect_names_lost_directions_and_positions_out_of_range():
    text = controlsvc("inspect", "puma560", "--q", "0,-45,3,0,0,0").out
    for words in ("5 motions that remain", "cannot move along", "'joint2' is outside its range"):
        assert words in text


def test_inspect_keeps_names_as_text_and_wide_tables_whole(tmp_path):
    urdf = random_urdf(np.random.default_rng(0), 12).replace(b'"joint1"', b'"[red]first"')
    (tmp_path / "long.urdf").write_bytes(urdf)
    text = controlsvc("inspect", tmp_path / "long.urdf").out
    assert "[red]first" in text
    assert "…" not in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--q", "1,2"], "needs 6 numbers"),
        (["--q", "0,0,0,0,0,up"], "must be 6 numbers"),
        (["--q", "0,0,0,0,0,nan"], "finite"),
        (["--jsn"], "'--jsn' is unexpected"),
    ],
)
def test_inspect_refuses_a_bad_posture(arguments, words):
    text = controlsvc("inspect", "puma560", *arguments, status=2).err
    assert words in text


def test_equations_prints_python_that_gives_the_models_torques():
    text = controlsvc("equations", PENDULUM, "--digits", 12).out
    names = {
        "sin": np.sin,
        "cos": np.cos,
        "q1": 0.3,
        "q2": -1,
        "qd1": 2,
        "qd2": 1,
        "qdd1": -3,
        "qdd2": 5,
    }
    exec(text, names)
    tau = build_model(load_robot(PENDULUM)).inverse_dynamics([0.3, -1], [2, 1], [-3, 5])
    assert [names["tau1"], names["tau2"]] == pytest.approx(tau, rel=1e-9)


def test_equations_prints_latex():
    text = controlsvc("equations", PENDULUM, "--latex").out
    for piece in (r"\begin{align*}", r"\tau_{2} &=", r"\ddot{q}_{1}", r"\end{align*}"):
        assert piece in text


def test_equations_says_when_a_chain_is_too_long_or_sympy_is_missing(monkeypatch):
    assert "7 joints; the most is 6" in run("equations", "panda").err
    monkeypatch.setitem(sys.modules, "sympy", None)
    monkeypatch.delitem(sys.modules, "controlsvc.mechanics.symbolic")
    assert "'.[equations]'" in run("equations", PENDULUM).err
