"""A performance on someone else's character. All of it is numpy, so it starts without torch."""
