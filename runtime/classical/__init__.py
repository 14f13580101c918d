"""A classical solver for the compiled problem, to check networks against.

reference       picks a `scheme`, and refines a `resolution` and its `velocities` until two `level`s agree
stepping        Radau IIA in time, on a `system` that is discrete on a `grid` of `axes`, joined at `faces`
iteration       solves each step, with a `preconditioner` or a `sweep`
jumps           finds where the data jump, and `conditions` imposes those of a steady problem
solution        stores the result and evaluates it anywhere
"""

from apnn.runtime.classical.reference import Reference, solve_reference
from apnn.runtime.classical.solution import ClassicalSolution, load_reference

__all__ = ["ClassicalSolution", "Reference", "load_reference", "solve_reference"]
