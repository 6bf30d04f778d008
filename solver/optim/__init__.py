"""The least-squares core: normal equations, the Schur complement, conjugate gradients and kinematics."""
