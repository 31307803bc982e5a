"""The vehicle: its file, thrust curves and equations of motion."""
