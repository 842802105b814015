import re
import runpy
from pathlib import Path

import pytest

from benchmarks import operational_inertia
from controlsvc import mechanics

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/mechanics.md").read_text(encoding="utf-8")


def test_the_pages_examples_run(capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), {})
    assert "tau3 = " in capsys.readouterr().out


@pytest.mark.parametrize("name", mechanics.__all__)
def test_every_public_name_exists_and_is_on_the_page(name):
    assert getattr(mechanics, name).__name__ == name
    assert name in PAGE


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("pendulum", [0], 1e-12),
        ("falling_stick", [0], 1e-7),
        ("spring_cart", [0], 1e-5),
        ("two_arms", [0.15, 0.2], 2e-3),
        ("hexapod", [0], 2e-9),
    ],
)
def test_each_example_reports_its_result_and_draws_a_plot(
    name, expected, tolerance, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr("sys.argv", [name, str(tmp_path / "plot.png")])
    runpy.run_path(str(ROOT / f"examples/mechanics/{name}.py"), run_name="__main__")
    figures = re.findall(r"\d[\d.e+-]*\d", capsys.readouterr().out.splitlines()[0])
    assert list(map(float, figures)) == pytest.approx(expected, abs=tolerance)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_benchmarks_peer_routes_give_our_answer():
    figures = operational_inertia.beside_pinocchio(7, rounds=1)  # which compares them first
    assert figures["peer_route"] in figures["routes_median_us"]
