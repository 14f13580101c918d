name: bgk_bumps
description: >
  A uniform BGK gas at rest, which stays as it is unless a pair of bumps is added to its initial data or as a source.
  The pair has mass eps and speed eps^(-1/2), so its L2 norm is of order eps while its energy is of order one.

domain:
  time: {t: [0, 1]}
  velocity: {vx: real, vy: real, vz: real}

parameters:
  eps: 0.01
  in_data: 0
  as_source: 0

definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral(norm(v - u)^2*f)/(3*rho)
  bumps: eps*(maxwellian(1, [1/sqrt(eps), 0, 0], 1) + maxwellian(1, [-1/sqrt(eps), 0, 0], 1))/2

equation: dt(f) = maxwellian(rho, u, T) - f + as_source*bumps

initial:
  f: maxwellian(1, 0, 1) + in_data*bumps

loss:
  constraints: soft

outputs: [rho, T]
