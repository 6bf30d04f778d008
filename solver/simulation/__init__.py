"""A simulated performer and capture system: takes whose true body and motion are known."""
