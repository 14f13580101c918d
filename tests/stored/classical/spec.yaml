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
loss:
  type: l2
  norm: L2
  mode_exponent: 0.0
  constraints: auto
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
network:
  type: separable
  ansatz: split
  width: 32
  depth: 2
  features: 48
  most_features: 2400
  harmonics:
    t: 6
    x: 8
  collision_rate: 1.0
  wall_layers: {}
  fronts: []
  front_harmonics: 6
training:
  optimizer: soap
  learning_rate: 0.01
  precision: float32
  points: 256
  adaptive: false
  polish: 0.8
  polish_points: 1024
  points_per_feature: 5
  steps: 4000
  tolerance: 0.0001
