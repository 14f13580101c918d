"""The JSON Schema of the spec language, and the library of equations."""
