"""Find the `Stage` that a take stands on, from its points: the units, the up axis, the tilt and the floor."""
