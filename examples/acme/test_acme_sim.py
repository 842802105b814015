import pytest

from controlsvc.driver import DriverOptions, make_driver
from controlsvc_drivers.contract import DriverContract, bench_robot


class TestAcmeSim(DriverContract):
    @pytest.fixture
    def driver(self, tmp_path):
        return make_driver("acme_sim", bench_robot(tmp_path, "acme"), DriverOptions(lockstep=True))
