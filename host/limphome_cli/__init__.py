"""The limphome command: parses, calls, prints."""
