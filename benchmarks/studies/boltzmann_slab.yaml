name: boltzmann_slab
description: >
  The linearized Boltzmann equation for hard spheres in one periodic space dimension, with a random kernel that meets
  the convergence theorem's assumptions, random initial data, and the loss of the paper.

domain:
  time: {t: [0, 1]}
  space: {x: [-pi, pi]}
  velocity: {v1: real, v2: real, v3: real}

unknowns: {h: kinetic}

parameters:
  eps: 0.01

definitions:
  M: sqrt(maxwellian(1, 0, 1))
  phi4: (norm(v)^2 - 3)/sqrt(6)
  B: relative_speed*(1 + 0.08*z)/(4*pi)
  rho: integral(h*M)
  u1: integral(v1*h*M)
  T: integral(phi4*h*M)

equation: dt(h) + v1*dx(h) = linearized_boltzmann(h, B)/eps

scaling:
  knudsen: eps
  regime: acoustic

uncertainty:
  variables:
    z: {distribution: uniform, range: [-1, 1]}
  method: galerkin
  modes: 4

# The random phase puts something into every chaos mode.
initial:
  h: (sin(x + 0.3*z) + 0.5*cos(x)*v1 + 0.5*(1 + 0.3*z)*cos(x)*phi4)*M

boundary:
  x: periodic

loss:
  type: apnn
  norm: H1
  mode_exponent: 3
  constraints: soft

outputs: [rho, u1, T]
