"""The host's side of the thruster board: the link, pin maps and flashing."""
