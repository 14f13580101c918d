name: sod
description: Sod's shock tube for a BGK gas with one velocity dimension, whose Euler limit has γ = 3.

domain:
  time: {t: [0, 0.15]}
  space: {x: [-0.5, 0.5]}
  velocity: {v: real}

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

outputs: [rho, u, T]
