"""What a solver leaves: solutions, their statistics, comparisons and figures, and run folders."""
