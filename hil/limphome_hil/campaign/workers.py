"""Where a campaign's trials run: this machine's cores, or a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from limphome.errors import InputError


@contextmanager
def workers(count: int | None, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many trials it runs at once."""
    if scheduler is None:
        count = count or os.cpu_count() or 1
        # Forked, so that each starts with the kernels loaded and scripts need no main guard.
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _follow_parent)
        try:
            yield pool, count
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install limphome[cluster].") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"no Dask scheduler answers at {scheduler!r}. Give its address, as tcp://HOST:8786."
        ) from None
    with client:
        yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))


def _follow_parent() -> None:
    """Ctrl-C is the parent's business; and if it is killed, its workers must not linger."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            threading.Event().wait(1.0)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
