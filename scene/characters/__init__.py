"""Someone else's character: reading it as arrays, and adding a performance without changing what the artist made."""
