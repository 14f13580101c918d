"""Velocity spaces: bases, quadrature and the operators folded into matrices."""
