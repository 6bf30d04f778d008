"""Everything that touches Blender's data. Imports only bpy and numpy."""
