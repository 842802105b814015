"""What LeRobot asks of a robot and of a teleoperator alike."""

from contextlib import ExitStack

from lerobot.utils.errors import DeviceAlreadyConnectedError, DeviceNotConnectedError

from controlsvc_lerobot.sharing import DaemonOptions, shared_station
from controlsvc_lerobot.station import Station


class Device:
    config: DaemonOptions
    _connection: tuple[Station, ExitStack] | None = None

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    @property
    def is_calibrated(self) -> bool:
        return True

    def calibrate(self) -> None:
        """Nothing: that is for `controlsvc calibrate`."""

    def configure(self) -> None:
        """Nothing: that is for the robot file."""

    def connect(self, calibrate: bool = True) -> None:
        """Take control and power the drives. The arms hold where they are."""
        if self.is_connected:
            raise DeviceAlreadyConnectedError(f"{self} is already connected.")
        with ExitStack() as stack:
            station = stack.enter_context(shared_station(self.config))
            self._join(station, stack)
            self._connection = station, stack.pop_all()

    def disconnect(self) -> None:
        """End the coupling. The arms hold, with their drives on."""
        connection, self._connection = self._connection, None
        if connection is not None:
            connection[1].close()

    @property
    def _station(self) -> Station:
        if self._connection is None:
            raise DeviceNotConnectedError(f"{self} is not connected. Call connect() first.")
        return self._connection[0]

    def _join(self, station: Station, stack: ExitStack) -> None:
        """Take up this device's part, and put on `stack` what undoes that."""
        raise NotImplementedError
