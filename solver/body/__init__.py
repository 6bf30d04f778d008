"""The body model, its skinning and its priors."""
