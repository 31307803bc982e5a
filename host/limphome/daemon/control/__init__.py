"""The daemon's controls: a Unix socket, its commands, and their client."""
