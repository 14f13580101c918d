name: bgk_wave
description: A smooth density and temperature wave in a BGK gas (1D3V).
domain:
  time:
    t: [0, 0.1]
  space:
    x: [-0.5, 0.5]
  velocity:
    vx: real
    vy: real
    vz: real
parameters:
  Kn: 0.01
definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral(norm(v - u)^2*f)/(3*rho)
  ux: u[0]
equation: dt(f) + vx*dx(f) = (maxwellian(rho, u, T) - f)/Kn
scaling:
  knudsen: Kn
initial:
  f: maxwellian(1 + 0.5*sin(2*pi*x), 0, 1 + 0.5*sin(2*pi*x + 0.2))
boundary:
  x: periodic
loss:
  type: weighted_l2
  weight: 1 + 0.1*norm(v)^4
  norm: L2
  mode_exponent: 0.0
  constraints: auto
outputs: [rho, ux, T]
network:
  type: separable
  ansatz: split
  width: 3
  depth: 2
  features: 3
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
    vx:
      basis: hermite
      size: 5
      center: 0.0
      temperature: 1.0
      damping: 0.0
    vy:
      basis: hermite
      size: 5
      center: 0.0
      temperature: 1.0
      damping: 0.0
    vz:
      basis: hermite
      size: 5
      center: 0.0
      temperature: 1.0
      damping: 0.0
  degree: 4
  even: [vy, vz]
  isotropic: [vy, vz]
  random_modes: 1
  random_nodes: 1
