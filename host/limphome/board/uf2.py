"""Builds one drag-and-drop image: the user's MicroPython, with our files in its filesystem."""

import struct
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from littlefs import LittleFS

from limphome.errors import InputError
from limphome.model.wiring import BoardModel

MAX_IMAGE_BYTES = 34_000_000  # 16 MB of flash, in blocks that are half payload
_BLOCK = struct.Struct("<8I476sI")
_MAGIC = (0x0A324655, 0x9E5D5157, 0x0AB16F30)
_HAS_FAMILY = 0x2000
_PAGE = 256
_SECTOR = 4096
_FLASH_START = 0x10000000
_MODEL_OF_FAMILY: dict[int, BoardModel] = {
    0xE48BFF56: "pico",
    0xE48BFF59: "pico2",  # Arm
    0xE48BFF5A: "pico2",  # RISC-V
}
_BINARY_INFO_MARK = struct.pack("<I", 0x7188EBF2)
_BLOCK_DEVICE_ENTRY = struct.pack("<H2s", 7, b"MP")
_REMEDY = "Download the .uf2 for your Pico from micropython.org."


@dataclass(frozen=True)
class BaseImage:
    model: BoardModel
    version: tuple[int, int]
    family: int
    preamble: bytes  # blocks of other families: an RP2350 image opens with one, for erratum E10
    flash: bytes
    filesystem_address: int
    filesystem_bytes: int


def read_base_image(path: Path) -> BaseImage:
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(f"{path}: too large for a Pico's image. {_REMEDY}")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    try:
        return _parse(data)
    except (ValueError, struct.error) as error:
        problem = error if isinstance(error, InputError) else "it is not a MicroPython image"
        raise InputError(f"{path}: {problem}. {_REMEDY}") from None


def _parse(data: bytes) -> BaseImage:
    if not data.startswith(b"UF2\n") or len(data) % _BLOCK.size:
        raise InputError("it is not a whole UF2 file")
    preamble, pages, family, expected = b"", {}, 0, 0
    for block in _BLOCK.iter_unpack(data):
        first, second, _, address, size, _, count, block_family, payload, last = block
        if (first, second, last) != _MAGIC:
            raise InputError("a block of it is damaged")
        if block_family not in _MODEL_OF_FAMILY:
            preamble += _BLOCK.pack(*block)
        elif size == _PAGE and 0 <= address - _FLASH_START < 1 << 24:
            pages[address - _FLASH_START] = payload[:_PAGE]
            family, expected = block_family, count
    if not pages:
        raise InputError("it is not for an RP2040 or an RP2350")
    if len(pages) != expected:
        raise InputError(f"it holds {len(pages)} of its {expected} blocks")
    flash = b"".join(pages.get(at, b"\xff" * _PAGE) for at in range(0, max(pages) + 1, _PAGE))
    address, size = _find_filesystem(flash)
    banner = flash.index(b"MicroPython v") + len(b"MicroPython v")
    major, minor = flash[banner : banner + 12].split(b".")[:2]
    version = int(major), int(minor[:2])
    flash = flash[: address - _FLASH_START]  # BASE may be an image that we built before
    return BaseImage(_MODEL_OF_FAMILY[family], version, family, preamble, flash, address, size)


def _find_filesystem(flash: bytes) -> tuple[int, int]:
    """Its address and size, which differ between boards, from the image's own binary info."""
    start, end = struct.unpack_from("<2I", flash, flash.index(_BINARY_INFO_MARK, 0, _SECTOR) + 4)
    for (entry,) in struct.iter_unpack("<I", flash[start - _FLASH_START : end - _FLASH_START]):
        at = entry - _FLASH_START
        if flash.startswith(_BLOCK_DEVICE_ENTRY, at):
            name, address, size = struct.unpack_from("<3I", flash, at + 4)
            if flash.startswith(b"MicroPython\0", name - _FLASH_START):
                return address, size
    raise InputError("it declares no MicroPython filesystem")


def build_image(base: BaseImage, contents: dict[str, bytes]) -> bytes:
    filesystem = LittleFS(
        block_size=_SECTOR,
        block_count=base.filesystem_bytes // _SECTOR,
        prog_size=_PAGE,
        disk_version=0x00020000,  # the newest that every supported MicroPython mounts
    )
    for name, content in contents.items():
        if (folder := PurePosixPath(name).parent).name:
            filesystem.makedirs(str(folder), exist_ok=True)
        with filesystem.open(name, "wb") as file:
            file.write(content)
    # The boot ROM may skip a part-filled sector that is not the last (erratum RP2040-E14).
    program = base.flash + b"\xff" * (-len(base.flash) % _SECTOR)
    regions = (_FLASH_START, program), (base.filesystem_address, bytes(filesystem.context.buffer))
    pages = [
        (address + at, data[at : at + _PAGE])
        for address, data in regions
        for at in range(0, len(data), _PAGE)
    ]
    return base.preamble + b"".join(
        _BLOCK.pack(
            *_MAGIC[:2],
            _HAS_FAMILY,
            address,
            _PAGE,
            index,
            len(pages),
            base.family,
            page,
            _MAGIC[2],
        )
        for index, (address, page) in enumerate(pages)
    )
