"""All the numerics. Nothing here imports bpy, and this package never imports from above itself."""
