"""Files on disk: writing that loses nothing, and the checks that the product's own formats share."""
