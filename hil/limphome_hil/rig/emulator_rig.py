"""The drag-and-drop image on an emulated Pico. Only the edges on its pins reach the simulator."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from limphome.board.flash import write_image
from limphome.board.link import Port
from limphome.board.pins import map_pins
from limphome.board.uf2 import read_base_image
from limphome.errors import InputError
from limphome.model.wiring import Wiring
from limphome_hil.rig.base import MailboxPort, Rig
from limphome_hil.rig.edges import EdgeReader
from limphome_hil.rig.escs import EscReading, Escs, Signal, telemetry_report
from limphome_hil.rig.pico import EmulatedPico
from limphome_hil.rig.virtual.chip import DSHOT_FRAME
from limphome_wire.frames import encode
from limphome_wire.messages import HELLO

_TELEMETRY_BIT = 0x10


def boot_image(wiring: Wiring | None, base_image: Path) -> EmulatedPico:
    """A Pico that holds our image for `wiring`, or the probe's for None, and has yet to run."""
    if read_base_image(base_image).model != "pico":
        raise InputError(f"{base_image}: only the RP2040 is emulated. Use the first Pico's image.")
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "limphome.uf2")
        write_image(wiring, base_image, image)
        return EmulatedPico(image)


def wait_for_firmware(pico: EmulatedPico) -> None:
    pico.run_until(lambda: pico.usb_connections)
    pico.run(0.02)  # for the port to open
    pico.write(encode(HELLO, 0, 0, []))
    pico.run_until(lambda: pico.received)
    pico.run(0.005)
    pico.read()


class EmulatorRig(Rig):
    board = "rp2040-emulator"

    def __init__(self, wiring: Wiring, base_image: Path) -> None:
        super().__init__(wiring, realtime=False)  # it could not keep up
        self.pico = boot_image(wiring, base_image)
        self._pins = map_pins(wiring, "pico")
        self._mail = MailboxPort()
        self._escs = Escs(wiring)
        self._signals: list[Signal] = []
        self._readings: Sequence[EscReading | None] = ()
        self._readers = [
            EdgeReader(place, output, self._signals) for place, output in enumerate(wiring.outputs)
        ]
        for pin, reader in zip(self._pins.outputs, self._readers, strict=True):
            self.pico.watch(int(pin), partial(self._edge, reader))
        self.set_kill_switch(False)
        wait_for_firmware(self.pico)
        self._run(0)

    def set_telemetry(self, readings: Sequence[EscReading | None] | None) -> None:
        self._readings = readings or ()

    def set_kill_switch(self, killed: bool) -> None:
        if self._pins.kill_switch is None:
            super().set_kill_switch(killed)
        else:
            self.pico.drive(int(self._pins.kill_switch), killed == self.wiring.kill_switch_high)

    def reset_board(self) -> None:
        self.pico.reset()

    def close(self) -> None:
        pass

    def _port(self) -> Port:
        return self._mail

    def _run(self, duration_us: int) -> Sequence[float]:
        self.pico.write(self._mail.to_board.take())
        self.pico.run(duration_us / 1e6)
        self._mail.to_host.put(self.pico.read())
        for reader in self._readers:
            reader.check_silence(self.pico.now_ns)
        self._escs.hear(self._signals)
        self._signals.clear()
        return self._escs.mean_until(round(self.pico.now_ns / 1000))

    def _edge(self, reader: EdgeReader, time_ns: float, high: bool) -> None:
        before = len(self._signals)
        reader.edge(time_ns, high)
        for _, place, kind, frame in self._signals[before:]:
            asked = kind == DSHOT_FRAME and frame & _TELEMETRY_BIT and place < len(self._readings)
            if asked and self._pins.telemetry and (reading := self._readings[place]):
                for byte in telemetry_report(reading, self.wiring.outputs[place].motor_poles):
                    self.pico.mcu.uart[self._pins.telemetry.uart].feed_byte(byte)
