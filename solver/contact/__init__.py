"""The geometry of contact: the ground, the patches of skin that touch it, and planted feet."""
