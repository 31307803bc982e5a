"""How far a check of navigation's axes has come."""

from enum import Enum, auto


class Standing(Enum):
    OPEN = auto()
    DOUBTED = auto()  # what little there is points to a mistake
    # The rest are final, so that no check can stop a dive that is well under way.
    MISTAKEN = auto()
    BORNE_OUT = auto()
    GIVEN_UP = auto()


UNSETTLED = (Standing.OPEN, Standing.DOUBTED)
