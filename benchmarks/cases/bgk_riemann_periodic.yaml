extends: bgk_riemann
name: bgk_riemann_periodic
description: The shock tube and its mirror image on a circle, where the classical solver is much faster.

domain:
  space: {x: [-0.5, 1.5]}

definitions:
  jump: (tanh(100*x) - tanh(100*(x - 1)))/2

boundary:
  x: periodic
