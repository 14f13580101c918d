name: hard_sphere_couette
description: Slow Couette flow of hard spheres between diffuse plates, by the linearized Boltzmann equation.

# The distribution is M^2 + M h. Velocities are per unit difference in the speeds of the plates.
domain:
  space: {x: [-0.5, 0.5]}
  velocity: {vx: real, vy: real, vz: real}

unknowns: {h: kinetic}

parameters:
  k: 0.1  # sqrt(pi)/2 times the mean free path, over the distance between the plates

definitions:
  M: sqrt(maxwellian(1, 0, 1))
  B: relative_speed/(8*sqrt(2*pi))
  rho: integral(h*M)
  u: integral(vy*h*M)
  stress: integral(vx*vy*h*M)

equation: vx*dx(h) = linearized_boltzmann(h, B)/k

scaling:
  knudsen: k

boundary:
  x:
    lower: {diffuse: {u: [0, -0.5, 0]}}
    upper: {diffuse: {u: [0, 0.5, 0]}}

conditions:
  - average(rho, x) = 0

outputs: [u, stress]
