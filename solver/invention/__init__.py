"""Invent the motion of the parts of a body that wear no markers. It needs no torch."""
