"""The performer in the scene: armature, mesh, shape keys and action."""
