"""Which thruster has failed, and how: suspect it, test it, and only then say so."""
