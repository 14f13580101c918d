"""The spec language: YAML and expressions in, a checked `Model` out."""
