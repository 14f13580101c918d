name: phonon_film
description: Phonons carry heat across a thin film; those of low frequency fly through it, and those of high frequency diffuse.

# The phonon Boltzmann equation in the relaxation-time approximation. e is the energy above that at the cold side.
domain:
  space: {x: [0, 1]}
  velocity: {mu: [-1, 1]}
  internal: {omega: [0, 1]}

unknowns: {e: kinetic}

parameters:
  Kn: 0.1

definitions:
  C: omega^2
  speed: cos(pi*omega/3)
  tau: Kn/(0.05 + omega^2)
  T: integral(e/tau)/integral(C/tau)
  q: integral(speed*mu*e)/2

equation: speed*mu*dx(e) = (C*T - e)/tau

scaling:
  knudsen: Kn

boundary:
  x:
    lower: {inflow: C}
    upper: {inflow: 0}

outputs: [T, q]
