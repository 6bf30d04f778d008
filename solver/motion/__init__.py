"""What a solved motion does in its surroundings."""
