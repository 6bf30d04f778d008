"""What every source ends in and every later step takes: a Motion, with its props and cameras."""
