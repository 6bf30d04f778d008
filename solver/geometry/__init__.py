"""Vectors, rotations, filters and rigid alignment. They need numpy alone, so both processes use them."""
