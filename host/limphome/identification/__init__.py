"""Fits a vehicle file to logs."""
