name: goldstein_taylor
description: Particles that move left or right and turn at random, whose density obeys the telegraph equation.
domain:
  time:
    t: [0, 0.2]
  space:
    x: [0, 1]
  velocity:
    v:
      values: [-1, 1]
      weights: [0.5, 0.5]
parameters:
  eps: 0.05
definitions:
  rho: integral(f)
  root: sqrt(1 - 4*pi^2*eps^2)
  slow: 2*pi^2/(1 + root)
  fast: (1 + root)/(2*eps^2)
equation: eps*dt(f) + v*dx(f) = (rho - f)/eps
scaling:
  knudsen: eps
initial:
  f: 1 + 0.5*cos(pi*x)
boundary:
  x: specular
exact:
  rho: 1 + 0.5*cos(pi*x)*(fast*exp(-slow*t) - slow*exp(-fast*t))/(fast - slow)
outputs: [rho]
network:
  ansatz: split
discretization:
  axes:
    v:
      basis: discrete
      size: 2
  degree: 0
  even: []
  isotropic: []
  random_modes: 1
  random_nodes: 1
