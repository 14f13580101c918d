name: spec
description: Linear transport through a varying scatterer, from the kinetic regime to the diffusion limit.
domain:
  time:
    t: [0, 0.1]
  space:
    x: [0, 1]
  velocity:
    v: [-1, 1]
parameters:
  eps: 0.03
definitions:
  sigma: 1 + 0.3*z
  rho: average(f)
equation: eps*dt(f) + v*dx(f) = sigma*(rho - f)/eps
scaling:
  knudsen: eps
  regime: diffusive
initial:
  f: 1 + (0.5 + 0.2*v)*cos(2*pi*x)
boundary:
  x: periodic
loss:
  type: apnn
  norm: L2
  mode_exponent: 0.0
  constraints: auto
outputs: [rho]
uncertainty:
  variables:
    z:
      distribution: uniform
      range: [-1, 1]
  method: galerkin
  modes: 3
discretization:
  axes:
    v:
      basis: legendre
      size: 4
      range: [-1.0, 1.0]
  degree: 3
  even: []
  isotropic: []
  random_modes: 3
  random_nodes: 3
network:
  type: separable
  ansatz: split
  width: 3
  depth: 2
  features: 3
  most_features: 2400
  harmonics:
    t: 6
    x: 4
  collision_rate: 0.99
  wall_layers: {}
  fronts: []
  front_harmonics: 6
training:
  optimizer: soap
  learning_rate: 0.1
  precision: float32
  points: 32
  adaptive: false
  polish: 0
  polish_points: 1024
  points_per_feature: 5
  steps: 4000
  tolerance: 0.0001
  cuda_graph: true
