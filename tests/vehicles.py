"""Vehicles drawn at random, which nothing was tuned to."""

import numpy as np

from limphome.files import check_table
from limphome.model.vehicle import build_vehicle
from limphome.model.vehicle_file import VehicleFile


def random_vehicle_keys(seed, thrusters=None, coupled=False, planar=False):
    """A submersible of 8 to 200 kg, with thrusters set roughly along its axes."""
    random = np.random.default_rng([seed, 2024])
    mass_kg = float(np.exp(random.uniform(np.log(8), np.log(200))))
    size_m = 0.1 * mass_kg ** (1 / 3)
    inertia = mass_kg * size_m**2 * random.uniform(0.3, 0.6, 3)
    added = np.r_[mass_kg * random.uniform(0.3, 1.0, 3), inertia * random.uniform(0.2, 0.8, 3)]
    quadratic = 1000 * size_m**2 * random.uniform(0.7, 2.5, 6) * np.repeat([1, size_m**3], 3)
    linear = quadratic * random.uniform(0.03, 0.5, 6)
    full_n = float(quadratic[:2].mean() * random.uniform(0.25, 0.7))

    def matrix(diagonal):
        cross = random.uniform(-0.07, 0.07, (6, 6)) * coupled
        roots = np.sqrt(diagonal)
        return (
            np.outer(roots, roots) * (np.eye(6) + np.triu(cross, 1) + np.triu(cross, 1).T)
        ).tolist()

    count, listed = thrusters or int(random.integers(5, 9)), []
    for at in range(count):
        is_vertical = not planar and at % 5 in (1, 3)
        angle, bearing = random.uniform(0, 2 * np.pi, 2)
        way = [0, 0, 1] if is_vertical else [np.cos(angle), np.sin(angle), 0]
        reach_m = size_m * random.uniform(0.4, 1.1)
        level_m = reach_m * np.array([np.cos(bearing), np.sin(bearing)])
        listed.append({
            "name": f"t{at + 1}",
            "position_m": np.r_[level_m, size_m * random.uniform(-0.1, 0.1)].tolist(),
            "direction": (way + random.normal(0, 0.08, 3)).tolist(),
            "max_forward_n": full_n,
            "max_reverse_n": full_n * random.uniform(0.7, 1.0),
            "time_constant_s": random.uniform(0.05, 0.2),
        })  # fmt: skip
    offset_m = (size_m * random.uniform(-0.02, 0.02, 2) * coupled).tolist()
    return {
        "name": f"random-{seed}",
        "motion": "planar" if planar else "6dof",
        "body": {
            "mass_kg": mass_kg,
            "inertia_kgm2": inertia.tolist(),
            "center_of_gravity_m": [*offset_m, size_m * random.uniform(0.08, 0.2)],
            "buoyancy_n": mass_kg * 9.81 * random.uniform(0.998, 1.004),
            "added_mass": matrix(added),
            "linear_drag": matrix(linear),
            "quadratic_drag": matrix(quadratic),
        },
        "thruster": listed,
    }


def vehicle_from(keys):
    return build_vehicle(check_table(keys, VehicleFile))


def random_vehicle(seed, **options):
    return vehicle_from(random_vehicle_keys(seed, **options))


def changed_vehicle(vehicle, each_thruster=None, **keys):
    content = vehicle.file.model_dump(mode="json", exclude_unset=True) | keys
    content["thruster"] = [each | (each_thruster or {}) for each in content["thruster"]]
    return vehicle_from(content)
