"""Networks, and the ansatz that turns their outputs into a solution."""
