"""Calibration and tracking: one least-squares core, and one file for each energy term."""
