"""Which failures a vehicle survives, judged before it dives."""
