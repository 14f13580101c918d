name: vlasov_poisson_fokker_planck
description: Charges in a thermal bath and in their own strong field, which in the limit drift at the speed of that field.

domain:
  time: {t: [0, 0.5]}
  space: {x: [0, 2*pi]}
  velocity: {v: real}

unknowns: {f: kinetic, phi: field}

parameters:
  eps: 1e-3

definitions:
  rho: integral(f)
  E: -dx(phi)

equation:
  - dt(f) + v*dx(f) + E*dv(f)/eps = dv(v*f + dv(f))/eps
  - dx(E) = rho - 1

scaling:
  knudsen: eps
  regime: high_field

initial:
  f: maxwellian(1 + 0.3*cos(x), 0.3*sin(x), 1)

boundary:
  x: periodic

outputs: [rho, E]
