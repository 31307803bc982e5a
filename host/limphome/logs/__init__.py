"""Logs of any origin, read into one form, and the diagnosis replayed over them."""
