"""What the mathematics of a model implies: its collision part, symmetries, scales and resolution."""
