"""Logs, tables and reports."""
