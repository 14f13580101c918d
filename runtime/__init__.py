"""Runs compiled problems. Knows no equation by name and does no symbolic work."""
