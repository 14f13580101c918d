name: transport_inflow
description: An empty slab lit from the left, deep in the diffusion limit.
domain:
  time:
    t: [0, 0.1]
  space:
    x: [0, 1]
  velocity:
    v: [-1, 1]
parameters:
  eps: 1.0e-08
definitions:
  rho: average(f)
equation: eps*dt(f) + v*dx(f) = (rho - f)/eps
scaling:
  knudsen: eps
  regime: diffusive
initial:
  f: 0
boundary:
  x:
    lower:
      inflow: 1
    upper:
      inflow: 0
loss:
  type: apnn
  norm: L2
  mode_exponent: 0.0
  constraints: auto
outputs: [rho]
network:
  type: mlp
  ansatz: split
  width: 3
  depth: 3
  features: 3
  most_features: 2400
  harmonics:
    t: 1
    x: 2
  collision_rate: 1.0
  wall_layers:
    x: 0.0001
  fronts:
  - slope: 1.0
    width: 0.000447
    speed: 0.71
    drift: 0.0
  front_harmonics: 6
training:
  optimizer: soap
  learning_rate: 0.1
  precision: float32
  points: 32
  adaptive: false
  polish: 0
  polish_points: 4096
  points_per_feature: 5
  steps: 4000
  tolerance: 0.0001
  cuda_graph: true
discretization:
  axes:
    v:
      basis: half_range
      size: 8
      range: [-1.0, 1.0]
      damping: 0.0
  degree: 0
  even: []
  isotropic: []
  random_modes: 1
  random_nodes: 1
