"""The state and the disturbance, from whatever sensors there are."""
