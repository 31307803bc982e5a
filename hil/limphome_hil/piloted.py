"""For rehearsing watch mode: a plain PID drives the thrusters, as ArduSub and its pilot would."""

from collections.abc import Sequence

from limphome.board.link import Port
from limphome.board.status import BoardStatus
from limphome.estimation.measurements import Measurements, NavSample
from limphome_hil.baselines import PidAutopilot
from limphome_hil.plants.outside import pulse_us
from limphome_hil.rig.base import MailboxPort, Rig
from limphome_hil.scenario import Scenario

_SERVOS = 16


class PilotedRig(Rig):
    """It knows of no fault, and carries on with its mission."""

    board = "cpython"

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario.vehicle.wiring, realtime=True)
        self._pilot = PidAutopilot(scenario.changed(fault=[]), reallocates=False)
        self._commands = (0.0,) * len(self.wiring.outputs)

    def steer(self, time_s: float, samples: Sequence[NavSample]) -> list[int]:
        """Returns the pulse on each servo output; 0 on those that are unused."""
        board = BoardStatus(True, True, "", False, self._commands, True, ())
        wanted = self._pilot.step(
            time_s, Measurements(samples), board, lambda: True
        ).commands.tolist()
        pulses_us = [0] * _SERVOS
        for output, command in zip(self.wiring.outputs, wanted, strict=True):
            pulses_us[output.channel] = pulse_us(output, command)
        used_us = [pulses_us[output.channel] for output in self.wiring.outputs]
        self._commands = tuple(self.wiring.commands_from_pulses_us(used_us))
        return pulses_us

    def reset_board(self) -> None:
        pass

    def close(self) -> None:
        pass

    def _port(self) -> Port:
        return MailboxPort()

    def _run(self, duration_us: int) -> Sequence[float]:
        return self._commands
