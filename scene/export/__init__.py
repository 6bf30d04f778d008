"""Figures out of the scene: read as they play, rebuilt plainly in a scene of their own, and written from there."""
