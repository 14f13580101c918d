"""Sampling, the loss and its minimisation."""
