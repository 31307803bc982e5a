"""State estimate, identification and diagnosis."""
