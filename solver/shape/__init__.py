"""MoSh's tools on shape: measuring a body, planning markers, and markers that were never worn."""
