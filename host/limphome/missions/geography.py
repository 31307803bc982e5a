"""Where the navigation frame lies on the Earth."""

from typing import NamedTuple

import pymap3d


class Origin(NamedTuple):
    latitude_deg: float
    longitude_deg: float
    altitude_m: float = 0.0  # above sea level

    @property
    def is_valid(self) -> bool:
        return abs(self.latitude_deg) <= 90 and abs(self.longitude_deg) <= 180

    def north_east_m(self, latitude_deg: float, longitude_deg: float) -> tuple[float, float]:
        north_m, east_m, _ = self._offset_m(latitude_deg, longitude_deg)
        return float(north_m), float(east_m)

    def distance_m(self, latitude_deg: float, longitude_deg: float) -> float:
        """In a straight line: seen from above, the far side of the Earth would look near."""
        return float(sum(part**2 for part in self._offset_m(latitude_deg, longitude_deg)) ** 0.5)

    def _offset_m(self, latitude_deg: float, longitude_deg: float) -> tuple[float, float, float]:
        offset_m: tuple[float, float, float] = pymap3d.geodetic2ned(
            latitude_deg, longitude_deg, 0.0, self.latitude_deg, self.longitude_deg, 0.0
        )
        return offset_m
