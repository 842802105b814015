"""LeRobot's robot and teleoperator share the daemon's one lease."""

from controlsvc import Client
from controlsvc_lerobot.leading import LeaderOptions
from controlsvc_lerobot.sharing import DaemonOptions, shared_station
from tests.service.live import fails_with, running, until


def test_the_first_to_leave_ends_the_coupling_and_the_last_the_lease(tmp_path, monkeypatch):
    with running(tmp_path, "yam_teleop") as daemon, Client(daemon.endpoint) as other:
        monkeypatch.setenv("CONTROLSVC_ENDPOINT", daemon.endpoint)
        with shared_station(DaemonOptions()) as teleoperator:
            teleoperator.set_leaders(LeaderOptions())
            with shared_station(DaemonOptions(endpoint=daemon.endpoint)) as robot:
                robot.act(teleoperator.leaders_action())
                assert other.state().group("follower").coupling.phase == "coupled"
            until(lambda: other.state().group("follower").coupling is None, "the coupling's end")
            assert other.daemon().lease_holder is not None
        assert other.daemon().lease_holder is None
        assert all(other.state().powered)

        with shared_station(DaemonOptions()) as robot:
            action = robot.observe()
            other.take_control(force=True)
            with fails_with("lease_taken"):
                robot.act(action)
