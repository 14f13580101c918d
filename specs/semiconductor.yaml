name: semiconductor
description: Electrons scattered by a lattice in a periodic potential, from ballistic flight to drift-diffusion.

domain:
  time: {t: [0, 0.5]}
  space: {x: [0, 2*pi]}
  velocity: {v: real}

parameters:
  eps: 1e-2

definitions:
  M: maxwellian(1, 0, 1)
  E: -dx(cos(x)/2)
  sigma: 1 + (v - v')^2/4
  rho: integral(f)
  current: integral(v*f)/eps

equation: eps*dt(f) + v*dx(f) + E*dv(f) = integral(sigma*(M*f' - M'*f))/eps

scaling:
  knudsen: eps
  regime: diffusive

initial:
  f: (1 + 0.5*sin(x))*M

boundary:
  x: periodic

outputs: [rho, current]
