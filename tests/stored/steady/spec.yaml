name: couette
description: Steady plane Couette flow of a linearized BGK gas between diffusely reflecting walls.
domain:
  space:
    x: [-0.5, 0.5]
  velocity:
    v: real
unknowns:
  g: kinetic
parameters:
  k: 1
definitions:
  G: exp(-v^2)/sqrt(pi)
  u: integral(g)
  Pxy: integral(v*g)
equation: v*dx(g) = (u*G - g)/k
scaling:
  knudsen: k
boundary:
  x:
    lower:
      inflow: -G/2
    upper:
      inflow: G/2
loss:
  type: apnn
  norm: L2
  mode_exponent: 0.0
  constraints: auto
outputs: [u, Pxy]
network:
  type: separable
  ansatz: split
  width: 3
  depth: 2
  features: 3
  most_features: 2400
  harmonics:
    x: 4
  collision_rate: 1.0
  wall_layers:
    x: 0.0001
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
discretization:
  axes:
    v:
      basis: half_range
      size: 48
      range: [-3.89, 3.89]
      damping: 2.0
  degree: 0
  even: []
  isotropic: []
  random_modes: 1
  random_nodes: 1
