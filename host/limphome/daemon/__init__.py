"""The control loop that joins navigation, autopilot, board and log."""
