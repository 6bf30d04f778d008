"""`batch`: a folder tree of takes to any of the outputs, on this machine or on a cluster."""
