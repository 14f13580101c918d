name: warm_gas
description: Two waves in a warm, dense, drifting BGK gas whose collision rate follows its pressure (1D3V).

domain:
  time: {t: [0, 0.25]}
  space: {x: [0, 5]}
  velocity: {vx: real, vy: real, vz: real}

parameters:
  Kn: 2

definitions:
  k: 2*pi/5
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral(norm(v - u)^2*f)/(3*rho)
  ux: u[0]

equation: dt(f) + vx*dx(f) = rho*T*(maxwellian(rho, u, T) - f)/Kn

scaling:
  knudsen: Kn

initial:
  f: maxwellian(2.5 + 0.7*cos(k*x) + 0.3*sin(2*k*x), [0.3 + 0.4*sin(k*x), 0, 0], 3.5 - cos(k*x + 1))

boundary:
  x: periodic

loss:
  type: weighted_l2

outputs: [rho, ux, T]
