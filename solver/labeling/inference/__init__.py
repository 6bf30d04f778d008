"""The labeler's network: what it is told of a take's points, and where on the skin it puts them."""
