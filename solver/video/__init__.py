"""Bodies and faces from video: finding people, lifting their keypoints, and fitting them."""
