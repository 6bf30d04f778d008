"""The terms of the least-squares cost, which give a step's equations their Gauss-Newton approximation.

There are four kinds, and a stage lists those that it minimises:

    FrameTerm             of one frame's unknowns        `add(equations, state, frames)`, as in stages/pose_tracker.py
    SharedTerm            of unknowns that frames share  `add(system, estimate, state)`, as in stages/marker_fit.py
    TemporalTerm          of neighbouring frames         the one that `pcg.refine` is given
    KeypointMeasurement   what a camera says of points   one of those in a `KeypointTerm`

In their equations θ is a frame's pose, β the body's shape, and σ a standard deviation. ρ(s; c) is Cauchy's loss of a
squared residual s with the outlier distance c (see `robust`). A residual's scale is what it is multiplied by: 1 / σ,
times the root of any robust weight, or zero where nothing was observed.

In shapes, T counts the frames of a term's own data, and F those that are being solved.
"""
