"""The points that are not on the skin: keypoints, joint centres and computed points. Start at `point_sorting`."""
