"""Passes from graph to graph: the micro-macro system, its fluid limit and the loss terms."""
