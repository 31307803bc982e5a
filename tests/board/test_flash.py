"""Images are built on a made-up base here; the emulator's tests boot and flash the real one."""

import json
import os
import struct
import subprocess
import sys

import pytest
from littlefs import LittleFS

from board_kit import micropython, wiring_of
from limphome.board import bundle, flash
from limphome.errors import InputError, LimphomeError

RP2040, RP2350, ABSOLUTE = 0xE48BFF56, 0xE48BFF59, 0xE48BFF57
FLASH = 0x10000000
FILESYSTEM = FLASH + 0x100000
WIRING = wiring_of({"neutral_us": 1520}, {"output": "valve"})


def block(address, index, count, family, page):
    header = struct.pack("<8I", 0x0A324655, 0x9E5D5157, 0x2000, address, 256, index, count, family)
    return header + page.ljust(476, b"\0") + struct.pack("<I", 0x0AB16F30)


def base_image(family=RP2040, version=b"1.25.0"):
    pages = [
        struct.pack("<5I", 0x7188EBF2, FLASH + 20, FLASH + 24, 0, 0xE71AA390)
        + struct.pack("<I", FLASH + 256),
        struct.pack("<H2s3I", 7, b"MP", FLASH + 512, FILESYSTEM, 32 * 4096),
        b"MicroPython\0MicroPython v" + version + b" on",
    ]
    return b"".join(block(FLASH + 256 * n, n, 3, family, page) for n, page in enumerate(pages))


def build(tmp_path, base, wiring=WIRING, name="out.uf2"):
    (tmp_path / "base.uf2").write_bytes(base)
    flashed = flash.write_image(wiring, tmp_path / "base.uf2", tmp_path / name)
    return flashed, (tmp_path / name).read_bytes()


@pytest.mark.parametrize(
    ("family", "preamble", "model"),
    [(RP2040, b"", "pico"), (RP2350, block(0x10FFFF00, 0, 2, ABSOLUTE, b"\xef"), "pico2")],
    ids=["pico", "pico2"],
)
def test_an_image_holds_the_base_and_a_filesystem_with_our_files(tmp_path, family, preamble, model):
    flashed, image = build(tmp_path, preamble + base_image(family))
    assert (flashed.model, flashed.pins) == (model, {"t0": 0, "t1": 1})
    assert image.startswith(preamble)
    blocks = list(struct.iter_unpack("<8I256s220xI", image[len(preamble) :]))
    assert [entry[5:8] for entry in blocks] == [(n, 16 + 512, family) for n in range(16 + 512)]
    assert [entry[3] for entry in blocks[15:17]] == [FLASH + 4096 - 256, FILESYSTEM]
    filesystem = LittleFS(block_size=4096, block_count=32, prog_size=256, mount=False)
    filesystem.context.buffer[:] = b"".join(entry[8] for entry in blocks[16:])
    filesystem.mount()
    with filesystem.open("limphome.json") as file:
        assert json.load(file)["outputs"][0]["neutral_us"] == 1520
    assert "guard.mpy" in filesystem.listdir("limphome_fw")


@pytest.mark.parametrize(
    ("base", "wiring", "name", "said"),
    [
        (b"", WIRING, "out.uf2", "not a whole UF2"),
        (b"<html>Not found</html>", WIRING, "out.uf2", "not a whole UF2"),
        (base_image()[:1024], WIRING, "out.uf2", "2 of its 3 blocks"),
        (base_image()[:-1] + b"x", WIRING, "out.uf2", "damaged"),
        (base_image(0x1C5F21B0), WIRING, "out.uf2", "not for an RP2040"),
        (block(FLASH, 0, 1, RP2040, b"blink"), WIRING, "out.uf2", "not a MicroPython image"),
        (base_image(version=b"1.19.1"), WIRING, "out.uf2", "too old"),
        (base_image(), wiring_of({}, model="pico2"), "out.uf2", "but this is a pico"),
        (base_image(), wiring_of({}, {"pin": 16}), "out.uf2", "one PWM output"),
        (base_image(), WIRING, "base.uf2", "another name"),
        (base_image(), WIRING, "vehicle.toml", "End the name with .uf2"),
        (base_image(), WIRING, "missing/out.uf2", "Check the path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_base_or_map_is_refused_and_nothing_is_written(tmp_path, base, wiring, name, said):
    with pytest.raises(InputError, match=said):
        build(tmp_path, base, wiring, name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [base]


@pytest.mark.parametrize(
    ("model", "version", "architecture"),
    [("pico", (1, 25), "armv6m"), ("pico", (2, 0), None), ("pico2", (1, 25), None)],
)
def test_machine_code_goes_only_where_it_is_known_to_load(
    monkeypatch, model, version, architecture
):
    monkeypatch.setattr(bundle, "version", lambda package: "1.29.0.post2")
    assert bundle.native_architecture(model, version) == architecture


def test_a_map_that_cannot_work_is_refused_before_the_port_is_opened():
    with pytest.raises(InputError, match="strapping pin"):
        flash.flash_board(wiring_of({"pin": 12}, model="esp32"), "no-such-port")


def test_mpremote_installs_beside_the_users_files_and_silence_fails_the_check(
    tmp_path, monkeypatch
):
    """MicroPython's unix prompt stands in for a board, which then never starts the firmware."""
    program = micropython()
    import tty

    (tmp_path / "main.py").write_text("mine")
    (tmp_path / "main.py.bak").write_text("older")
    (tmp_path / "machine.py").write_text("def reset(): pass")
    (tmp_path / "limphome_fw").mkdir()
    (tmp_path / "limphome_fw" / "guard.py").write_text("would shadow guard.mpy")
    monkeypatch.setattr(flash, "_MODEL_OF_MACHINE", {"": "esp32"})
    monkeypatch.setattr(flash, "REBOOT_TIMEOUT_S", 0.1)
    far_end, near_end = os.openpty()
    tty.setraw(near_end)
    board = subprocess.Popen([program], stdin=far_end, stdout=far_end, cwd=tmp_path)
    said = []
    try:
        with pytest.raises(LimphomeError, match="does not answer after flashing"):
            flash.flash_board(WIRING, os.ttyname(near_end), said.append)
    finally:
        board.kill()
        board.wait()
        os.close(far_end)
        os.close(near_end)
    assert "The board's own main.py is kept there as main.py.bak.bak." in said
    assert (tmp_path / "main.py.bak.bak").read_text() == "mine"
    assert not (tmp_path / "limphome_fw" / "guard.py").exists()
    config = json.loads((tmp_path / "limphome.json").read_text())
    assert [output["pin"] for output in config["outputs"]] == [4, 13]
    for name, content in bundle.firmware_files(config).items():
        assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("girona500 --uf2 base.uf2 --out out.uf2 --json", 0, '"surge-port": 0'),
        ("--probe --uf2 base.uf2 --out out.uf2", 0, "probe's GPn"),
        ("girona500 --uf2 base.uf2", 2, "go together"),
        ("girona500 --port nowhere", 2, "no such port"),
        ("", 2, "no vehicle"),
    ],
)
def test_the_command(tmp_path, arguments, status, said):
    (tmp_path / "base.uf2").write_bytes(base_image())
    command = [sys.executable, "-m", "limphome_cli", "flash", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert said in done.stdout + done.stderr
