"""Marker recordings: their file formats, units, axes, floor and marker layouts. Nothing here needs torch."""
