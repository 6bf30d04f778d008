"""The least-squares core: Gauss-Newton over the frames of a motion.

The unknowns are named blocks (`blocks`), whose values (`block_values`) are each frame's own or shared by all frames.
A model poses itself from those values, and each term (`terms/`) adds its linearised residuals to the normal equations.
There are three ways to solve them, and none knows what the blocks stand for:

    each frame on its own             normal_equations.descend   a Cholesky factorisation for each frame
    frames tied to their neighbours   pcg.refine                 preconditioned conjugate gradients
    frames tied by shared unknowns    schur.descend_jointly      the Schur complement

The first two can take one step for several takes at once (`merged_problems`).

The other modules are the models: the body's poses, skeleton and skin, and a hand's fingers.
"""
