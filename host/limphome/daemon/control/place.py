"""Where the control socket is. Both ends import this, so it imports nothing heavy."""

import os
from pathlib import Path

MAX_REQUEST_BYTES = 8192


def socket_path(named: str | Path | None = None) -> Path:
    """The default is the same for a service and a login shell, which XDG's folders are not."""
    default = f"/tmp/limphome-{os.getuid()}/control.sock"
    return Path(named or os.environ.get("LIMPHOME_SOCKET") or default)
