"""From the derived system to the source of a PyTorch module."""
