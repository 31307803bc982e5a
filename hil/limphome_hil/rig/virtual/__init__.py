"""A virtual chip for the firmware. These files run on MicroPython too, so they import each other
relatively and use nothing of the host's."""
