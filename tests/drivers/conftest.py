import pytest


@pytest.fixture
def elbow(driver):
    """The emulated drive in the middle of a test file's own `driver`."""
    return driver.rig.drives["elbow"]


@pytest.fixture(params=["sim", "mujoco"])
def engine(request):
    return request.param
