"""A classical solver for the compiled problem, to check networks against.

reference       refines a `resolution` and its `velocities`, within `memory`, until two `level`s agree by `comparison`
scheme          what is refused, and whether the `untrained` problem is solved in split or in whole unknowns
system          the equations, discrete on a `grid` of `axes` and `random_axes`, with `faces` on the `jumps` of the data
stepping        Radau IIA in time
steady          Newton's method, with the `conditions` that make a steady solution unique
iteration       solves for the `unknowns` of a step, with a `preconditioner` or a `sweep`
solution        stores the result and evaluates it anywhere
"""

from apnn.runtime.classical.reference import Reference, solve_reference
from apnn.runtime.classical.solution import ClassicalSolution

__all__ = ["ClassicalSolution", "Reference", "solve_reference"]
