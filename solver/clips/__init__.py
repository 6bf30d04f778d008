"""From a skeleton's animation, as libraries and suits give it, to a Motion."""
