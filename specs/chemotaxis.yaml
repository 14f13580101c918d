name: chemotaxis
description: Bacteria that run and tumble, and tumble less while they swim up the gradient of an attractant that they emit.

# The velocity-jump model of Othmer, Dunbar and Alt, whose diffusion limit is the Keller-Segel system.
domain:
  time: {t: [0, 1]}
  space: {x: [0, 2*pi]}
  velocity: {v: [-1, 1]}

unknowns: {f: kinetic, S: field}

parameters:
  eps: 0.1
  chi: 3

definitions:
  rho: integral(f)
  tumbling: 1 - eps*chi*tanh(v*dx(S))

equation:
  - eps^2*dt(f) + eps*v*dx(f) = average(tumbling'*f') - tumbling*f
  - -dx(dx(S)) + S = rho

scaling:
  knudsen: eps

initial:
  f: (1 + 0.5*cos(x))/2

boundary:
  x: periodic

outputs: [rho, S]
