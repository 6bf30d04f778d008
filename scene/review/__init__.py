"""Videos and pictures to review a take by."""
