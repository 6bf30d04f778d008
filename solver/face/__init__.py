"""Faces from 68 landmarks: their motion, their places on a mesh, and the shape keys that follow them."""
