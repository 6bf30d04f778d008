"""The terms of the least-squares cost, one to a file. Each adds its Gauss-Newton approximation to a step's equations.

In their equations θ is a frame's pose, β the body's shape, and σ a standard deviation. ρ(s; c) is Cauchy's loss of a
squared residual s with the outlier distance c (see `robust`). A residual's scale is what it is multiplied by: 1 / σ,
times the root of any robust weight, or zero where nothing was observed.

In shapes, T counts the frames of a term's own data, and F those that are being solved.
"""
