name: bgk_mixture
description: Two gases of different masses, which relax to a common velocity and temperature and keep their own densities.

domain:
  time: {t: [0, 0.1]}
  space: {x: [0, 1]}
  velocity: {v: real}

unknowns: {f1: kinetic, f2: kinetic}

parameters:
  Kn: 0.01
  m1: 1
  m2: 1.5

definitions:
  n1: integral(f1)
  n2: integral(f2)
  rho: m1*n1 + m2*n2
  u: (m1*integral(v*f1) + m2*integral(v*f2))/rho
  T: (m1*integral(v^2*f1) + m2*integral(v^2*f2) - rho*u^2)/(n1 + n2)

equation:
  - dt(f1) + v*dx(f1) = (maxwellian(n1, u, T/m1) - f1)/Kn
  - dt(f2) + v*dx(f2) = (maxwellian(n2, u, T/m2) - f2)/Kn

scaling:
  knudsen: Kn

initial:
  f1: maxwellian(1 + 0.3*sin(2*pi*x), 0, 1/m1)
  f2: maxwellian(0.5 + 0.1*cos(2*pi*x), 0, 1/m2)

boundary:
  x: periodic

outputs: [n1, n2, u, T]
