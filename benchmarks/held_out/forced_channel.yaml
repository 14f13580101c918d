name: forced_channel
description: A force that varies across a wide channel drives a warm linearized BGK gas against one moving wall.

domain:
  space: {y: [0, 6]}
  velocity: {v: real}

unknowns: {g: kinetic}

parameters:
  tau: 1.5

definitions:
  M: maxwellian(1, 0, 2)
  u: integral(g)
  stress: integral(v*g)

equation: v*dy(g) = (u*M - g)/tau + 0.3*exp(-y/3)*M

scaling:
  knudsen: tau

boundary:
  y:
    lower: {inflow: 0}
    upper: {inflow: -M}

loss:
  type: apnn

outputs: [u, stress]
