name: heat_flow
description: Steady heat flow through a BGK gas between a cold and a hot plate, with a jump in temperature at each.

domain:
  space: {x: [0, 1]}
  velocity: {vx: real, vy: real, vz: real}

parameters:
  Kn: 1
  cold: 1
  hot: 1.5

definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral(norm(v - u)^2*f)/(3*rho)
  q: integral(vx*norm(v)^2*f)/2

equation: vx*dx(f) = rho*(maxwellian(rho, u, T) - f)/Kn

scaling:
  knudsen: Kn

boundary:
  x:
    lower: {diffuse: {T: cold}}
    upper: {diffuse: {T: hot}}

conditions:
  - average(rho, x) = 1

outputs: [rho, T, q]
