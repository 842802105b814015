import pytest

from controlsvc_drivers.contract import FamilyContract, bench_robot


class TestAcme(FamilyContract):
    @pytest.fixture
    def robot(self, tmp_path):
        return bench_robot(tmp_path, "acme")  # also options=, drive=, bus=, ids=, rate_hz=
