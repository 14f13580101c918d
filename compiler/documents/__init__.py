"""The derivation and the summary, for people to read.

derivation.py   the sections, as blocks: problem.py, asymptotics.py, micro_macro.py, fluid.py, loss.py
blocks.py       the document model
render.py       blocks → Markdown, and blocks → LaTeX
web.py          blocks → HTML with MathML
written.py      the spec's own expressions → mathematics
formulas.py     derived expressions → mathematics
summary.py      the same findings in a few plain lines
"""
