"""Read a skeleton's animation from a file, or from an armature in the scene, as arrays for the worker."""
