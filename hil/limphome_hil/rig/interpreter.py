"""Finds the unix port of MicroPython, or installs conda-forge's build in the user's cache."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from limphome.errors import LimphomeError

OLDEST_VERSION = (1, 23)
_INSTALL_TIMEOUT_S = 120


class NoMicroPythonError(LimphomeError):
    """The message says why, and how to get it."""


def find_micropython(notify: Callable[[str], None]) -> Path:
    if os.name != "posix":
        raise NoMicroPythonError("MicroPython's unix port needs Linux or macOS. Use WSL.")
    if on_path := shutil.which("micropython"):
        if _is_usable(on_path):
            return Path(on_path).absolute()
        notify(f"{on_path} is not MicroPython 1.23 or later, so the bench uses its own.")
    prefix = platformdirs.user_cache_path("limphome") / "micropython"
    program = prefix / "bin" / "micropython"
    if not program.exists():
        try:
            _install(prefix, notify)
        except ImportError:
            raise NoMicroPythonError(
                "MicroPython is not on PATH. Put it there, or install limphome[bench] to fetch it."
            ) from None
        except Exception as error:  # rattler's errors share no base class
            raise NoMicroPythonError(
                f"MicroPython could not be installed ({str(error).strip() or 'timed out'}). "
                "Check the network, or put `micropython` on PATH."
            ) from None
    return program


def _is_usable(program: str) -> bool:
    try:
        said = subprocess.run(
            [program, "-c", "import sys; print(sys.implementation.version)"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=10,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return tuple(map(int, re.findall(r"\d+", said.stdout)[:2])) >= OLDEST_VERSION


def _install(prefix: Path, notify: Callable[[str], None]) -> None:
    """Beside its place, then renamed: neither an interruption nor a second bench can spoil it."""
    import rattler

    notify(f"Installing MicroPython from conda-forge into {prefix}. This happens once.")

    async def fetch(folder: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            ["micropython >=1.25,<2"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, folder, show_progress=False, alternative_target_prefix=prefix
        )

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        folder = Path(scratch, "micropython")
        with ThreadPoolExecutor(1) as thread:  # a notebook's own event loop forbids a second
            thread.submit(asyncio.run, asyncio.wait_for(fetch(folder), _INSTALL_TIMEOUT_S)).result()
        if not (prefix / "bin" / "micropython").exists():
            shutil.rmtree(prefix, ignore_errors=True)
        try:
            folder.rename(prefix)
        except OSError:
            if not (prefix / "bin" / "micropython").exists():
                raise
