"""Solve kinetic equations with neural networks, from a YAML spec."""
