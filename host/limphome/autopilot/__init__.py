"""Mission and supervisor: (navigation, board status, time) -> thrust. No I/O."""
