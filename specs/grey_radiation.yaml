name: grey_radiation
description: Grey radiation that exchanges energy with a material, from free streaming to nonlinear diffusion.

domain:
  time: {t: [0, 0.1]}
  space: {x: [0, 1]}
  velocity: {mu: [-1, 1]}

unknowns:
  I: kinetic
  T: {type: field, positive: true}

parameters:
  eps: 1e-3
  sigma: 2
  a: 1
  heat_capacity: 1/2

definitions:
  E: average(I)

equation:
  - eps*dt(I) + mu*dx(I) = sigma*(a*T^4 - I)/eps
  - heat_capacity*dt(T) = sigma*(E - a*T^4)/eps^2

scaling:
  knudsen: eps
  regime: diffusive

initial:
  T: 1 + 0.25*sin(2*pi*x)
  I: a*T^4

boundary:
  x: periodic

outputs: [E, T]
