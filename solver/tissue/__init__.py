"""Flesh: soft-tissue modes, their dynamics, and their estimate from markers. Needs no torch."""
