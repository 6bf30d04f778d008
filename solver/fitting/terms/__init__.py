"""The energy terms, one to a file. Each adds its Gauss-Newton approximation to the equations of a step."""
