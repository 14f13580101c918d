name: transport_2d
description: Particles of one speed that scatter isotropically in a square with mirror walls, and diffuse as eps goes to 0.

domain:
  time: {t: [0, 0.1]}
  space: {x: [0, 1], y: [0, 1]}
  velocity: {omega: circle}

parameters:
  eps: 0.1

definitions:
  rho: average(f)

equation: eps*dt(f) + dot(omega, grad(f)) = (rho - f)/eps

scaling:
  knudsen: eps

initial:
  f: 1 + 0.5*cos(pi*x)*cos(pi*y)

boundary:
  x: specular
  y: specular

outputs: [rho]
