name: sod
description: Sod's shock tube for a BGK gas with one velocity dimension, whose Euler limit has γ = 3.
domain:
  time:
    t: [0, 0.15]
  space:
    x: [-0.5, 0.5]
  velocity:
    v: real
parameters:
  Kn: 0.01
definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral((v - u)^2*f)/rho
equation: dt(f) + v*dx(f) = (maxwellian(rho, u, T) - f)/Kn
scaling:
  knudsen: Kn
initial:
  f: where(x < 0, maxwellian(1, 0, 1), maxwellian(0.125, 0, 0.8))
boundary:
  x: neumann
loss:
  type: apnn
  norm: L2
  mode_exponent: 0.0
  constraints: auto
outputs: [rho, u, T]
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
  wall_layers: {}
  fronts:
  - slope: 1.0
    width: 0.0015
    speed: 1.0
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
      basis: uniform
      size: 65
      range: [-7.69, 7.69]
  degree: 6
  even: []
  isotropic: []
  random_modes: 1
  random_nodes: 1
