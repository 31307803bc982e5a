"""The ten-byte serial telemetry report of KISS, BLHeli_32 and AM32 ESCs."""

import struct

from limphome.board.status import EscTelemetry

REPORT = struct.Struct(">bHHHH")  # °C, 10 mV, 10 mA, mAh, 100 electrical rpm; then the CRC


def _crc8_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 ^ (0x07 if crc & 0x80 else 0)) & 0xFF
    return crc


_CRC8 = [_crc8_of_byte(byte) for byte in range(256)]


def crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc = _CRC8[crc ^ byte]
    return crc


def read_report(report: bytes, motor_poles: int) -> EscTelemetry | None:
    """None if the report is damaged, or all zeros, which is a dead line that passes the CRC."""
    if crc8(report[:-1]) != report[-1] or not any(report):
        return None
    temperature_c, voltage, current, _, erpm = REPORT.unpack(report[:-1])
    return EscTelemetry(erpm * 200 / motor_poles, current / 100, voltage / 100, temperature_c)
