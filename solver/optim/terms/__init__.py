"""The terms of the least-squares cost, one to a file. Each adds its Gauss-Newton approximation to a step's equations.

In their equations θ is a frame's pose, β the body's shape, and σ a standard deviation. A robust term uses
Cauchy's loss

    ρ(s; c) = c² log(1 + s / c²)

of a squared residual s, whose pull is halved at the distance c. It is minimised by iteratively reweighted least
squares, so its weight is held still within a step.
"""
