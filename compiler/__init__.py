"""From a spec to a PyTorch module. Nothing here imports torch."""
