"""The hardware-in-the-loop bench: a simulator in the thrusters' place."""
