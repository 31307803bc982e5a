"""Checks of a vehicle's set-up, from how it moves. No I/O."""
