"""Animation for other programs, from arrays: skeletons, clips, key reduction and the formats that need no Blender."""
