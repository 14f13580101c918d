"""The derivation and the summary, for people to read."""
