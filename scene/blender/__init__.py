"""What hides Blender's API: animation, drivers, timing, roles, files and a second Blender."""
