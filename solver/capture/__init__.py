"""Recordings: C3D files, units, axes, the floor and marker layouts. Needs no torch."""
