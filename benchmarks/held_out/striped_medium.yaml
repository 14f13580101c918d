name: striped_medium
description: Three wave numbers of light diffuse through a striped scatterer that also absorbs.

domain:
  time: {t: [0, 0.6]}
  space: {x: [-2, 2]}
  velocity: {v: [-1, 1]}

parameters:
  eps: 0.02

definitions:
  k: pi/2
  sigma: 3 + 1.2*cos(2*k*x + 0.5)
  rho: average(f)

equation: eps*dt(f) + v*dx(f) = sigma*(rho - f)/eps - 0.4*eps*f

scaling:
  knudsen: eps

initial:
  f: 20 + 8*sin(k*x) + 5*cos(3*k*x) + 2*sin(4*k*x + 1)

boundary:
  x: periodic

loss:
  type: apnn

outputs: [rho]
