"""A few episodes of `benchmarks.teleoperation.hostile`, for each kind of coupling."""

import pytest

from benchmarks.teleoperation.hostile import episode


@pytest.mark.parametrize("seed", [16, 18, 20, 29, 34, 22, 57])
def test_the_follower_keeps_its_limits_and_touches_nothing(seed):
    outcome = episode(seed)
    assert outcome.met_limit
    assert outcome.is_safe, outcome
