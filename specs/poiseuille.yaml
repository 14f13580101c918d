name: poiseuille
description: A small pressure gradient drives a rarefied BGK gas along a channel with diffuse walls.

# The distribution is E (1 + h) per unit of the relative pressure gradient, and speeds are in units of sqrt(2RT).
domain:
  space: {y: [-0.5, 0.5]}
  velocity: {cx: real, cy: real, cz: real}

unknowns: {h: kinetic}

parameters:
  delta: 1

definitions:
  E: exp(-norm(v)^2)/pi^(3/2)
  rho: integral(E*h)
  u: integral(E*v*h)
  tau: integral(E*(2*norm(v)^2/3 - 1)*h)
  ux: u[0]
  G: -2*integral(ux, y)

equation: cy*dy(h) = delta*(rho + 2*dot(v, u) + tau*(norm(v)^2 - 3/2) - h) - cx

boundary:
  y: {inflow: 0}

outputs: [ux, G]
