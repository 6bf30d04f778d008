"""A take in the scene: its markers, props and cameras, and the way of a Motion in and out."""
