import zipfile

import pytest

from controlsvc import Client
from tests.release.pins import RELEASES, WITH_LEADERS
from tests.service.live import running


@pytest.fixture(params=RELEASES, ids=str)
def release(request):
    """Each release in turn, unless the test has a parameter of this name."""
    return request.param


@pytest.fixture
def released(release, tmp_path_factory):
    """A folder with the release's `examples`, and under `client` its client's package."""
    folder = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(release.folder / "programs.zip") as archive:
        for name in archive.namelist():
            archive.extract(name, folder if name.startswith("examples") else folder / "client")
    return folder


@pytest.fixture(scope="module")
def two_arms(tmp_path_factory):
    """Today's daemon, for a robot with groups."""
    with running(tmp_path_factory.mktemp("daemon"), "yam_bimanual") as daemon:
        yield daemon


@pytest.fixture(scope="module")
def led(tmp_path_factory):
    """Today's daemon, for a robot with leaders and a force sensor. It has recorded an episode."""
    folder = tmp_path_factory.mktemp("daemon")
    with running(folder, WITH_LEADERS.robot_source, "--episodes", folder / "demos") as daemon:
        with Client(daemon.endpoint) as robot:  # until then, the state has less to say of episodes
            robot.start_episode()
            robot.end_episode()
        yield daemon
