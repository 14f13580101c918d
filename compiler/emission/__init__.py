"""From the derived system to Python, Markdown and LaTeX."""
