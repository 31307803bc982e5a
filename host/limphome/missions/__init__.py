"""Missions from our own files, and from ground stations'."""
