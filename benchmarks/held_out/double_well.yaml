name: double_well
description: Cool Brownian particles settle into two unequal wells (kinetic Fokker-Planck).

domain:
  time: {t: [0, 0.5]}
  space: {x: [-2, 2]}
  velocity: {v: real}

parameters:
  eps: 0.3
  T: 0.4

definitions:
  potential: 0.15*cos(pi*x) + 0.2*sin(pi*x/2)
  rho: integral(f)

equation: eps*dt(f) + v*dx(f) - dx(potential)*dv(f) = dv(v*f + T*dv(f))/eps

scaling:
  knudsen: eps

initial:
  f: maxwellian(0.25 + 0.1*cos(pi*x/2), 0, T)

boundary:
  x: periodic

loss:
  type: apnn

outputs: [rho]
