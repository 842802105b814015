"""The rig in which two arms carry a box by friction."""

import numpy as np
import pytest

from benchmarks.box import PAD_STIFFNESS, BoxTrial, facing
from benchmarks.scenarios import sides
from controlsvc_drivers.plant import Payload, Surface


def squeezing(trial, force):
    """Put a box of 1 kg in and press on it. Returns what keeps the two setpoints coming."""
    arms = [(side, side.state().reference_pose) for side in sides(trial)]

    def send():
        for (side, pose), inward in zip(arms, (-force, force), strict=True):
            side.servo(pose, wrench=(0, inward, 0, 0, 0, 0), force_axes=("y",))

    trial.put_box()
    trial.stream(1.0, send)
    return send


def test_a_firm_squeeze_holds_the_box_without_creep_or_chatter():
    trial = facing(BoxTrial(plant="exact"))
    send = squeezing(trial, 15.0)
    trial.let_go()
    trial.stream(0.5, send)

    def touched():
        return np.array(
            [(trial.box_pose().inverse() @ tool).position for tool in trial.true_tools()]
        )

    before, forces = touched(), trial.watch(trial.squeeze)
    trial.stream(1.0, send)
    assert touched() == pytest.approx(before, abs=2e-5)
    assert np.mean(forces, axis=0) == pytest.approx(15.0, abs=2.5)  # the joints have friction
    assert np.abs(np.diff(forces, axis=0)).max() < 1.0
    trial.take_box()
    assert not trial.squeeze().any()


def test_a_weak_squeeze_drops_the_box_once_it_is_let_go():
    trial = facing(BoxTrial())
    send, height = squeezing(trial, 3.0), trial.true_tools()[0].position[2]
    assert trial.box_pose().position[2] == pytest.approx(height, abs=0.003)
    trial.let_go()
    trial.stream(0.5, send)
    assert trial.box_pose().position[2] < height - 0.2


@pytest.mark.parametrize("driver", ["mujoco", "emulated"])
def test_the_pads_are_springs_on_the_true_tools(driver):
    error = np.array([0.003, -0.005, 0.002])
    trial = BoxTrial(driver=driver, base_error=error)
    believed = [side.state().pose.position for side in sides(trial)]
    true = [tool.position for tool in trial.true_tools()]
    assert np.subtract(true, believed) == pytest.approx(np.array([0 * error, error]), abs=5e-4)
    trial.put_box(clearance=-1e-4)
    trial.plant.payload = Payload(mass_kg=0.1)  # each of these builds the model anew
    trial.plant.surfaces = [Surface(point=(0, 0, -1))]
    trial.plant.powered = True
    trial.plant.advance(1e-6)
    assert trial.squeeze() == pytest.approx(1e-4 * PAD_STIFFNESS, rel=0.3)
    assert trial.box_pose().position == pytest.approx(np.mean(true, axis=0), abs=1e-6)
