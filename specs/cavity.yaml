name: cavity
description: A sliding lid drives a slow, isothermal vortex in a square of linearized BGK gas.

# The distribution is M + h. Velocities are per unit speed of the lid.
domain:
  space: {x: [0, 1], y: [0, 1]}
  velocity: {vx: real, vy: real}

unknowns: {h: kinetic}

parameters:
  delta: 1  # the rarefaction parameter: side times pressure, over viscosity times most probable speed

definitions:
  M: maxwellian(1, 0, 1)
  rho: integral(h)
  u: integral(v*h)
  stress: integral(vx*vy*h)
  drag: -sqrt(2)*at(average(stress, x), y, 1)
  flow_rate: at(average(abs(u[0]), y), x, 0.5)/2

equation: dot(v, grad(h)) = sqrt(2)*delta*((rho + dot(u, v))*M - h)

boundary:
  x: {diffuse: {}}
  y:
    lower: {diffuse: {}}
    upper: {diffuse: {u: [1, 0]}}

conditions:
  - average(rho, x, y) = 0

outputs: [rho, u, drag, flow_rate]

# The corners of the lid send a jump along every velocity. The moments come out better if the network is not asked
# to resolve those, or the thinnest part of the Knudsen layers.
network:
  wall_layers: {x: 0.03, y: 0.03}
discretization:
  axes: {vx: {size: 10}, vy: {size: 10}}
loss:
  terms: {boundary: 4}
