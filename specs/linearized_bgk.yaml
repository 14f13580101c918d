name: linearized_bgk
description: A standing sound wave of small amplitude in a BGK gas, damped by heat conduction.

domain:
  time: {t: [0, 2]}
  space: {x: [0, 2*pi]}
  velocity: {v: real}

unknowns: {h: kinetic}

parameters:
  Kn: 0.05

definitions:
  M: maxwellian(1, 0, 1)
  rho: integral(h)
  u: integral(v*h)
  T: integral((v^2 - 1)*h)

equation: dt(h) + v*dx(h) = ((rho + u*v + T*(v^2 - 1)/2)*M - h)/Kn

scaling:
  knudsen: Kn

initial:
  h: v^2*M*cos(x)

boundary:
  x: periodic

outputs: [rho, u, T]
