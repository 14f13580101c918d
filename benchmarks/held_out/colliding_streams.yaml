name: colliding_streams
description: A cool, dense stream runs into a warm, thin one in a long tube (1D2V).

domain:
  time: {t: [0, 0.4]}
  space: {x: [0, 6]}
  velocity: {vx: real, vy: real}

parameters:
  Kn: 0.05

definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral(norm(v - u)^2*f)/(2*rho)
  ux: u[0]
  jump: (1 + tanh(20*(x - 2.8)))/2

equation: dt(f) + vx*dx(f) = (maxwellian(rho, u, T) - f)/Kn

scaling:
  knudsen: Kn

initial:
  f: maxwellian(2 - 1.2*jump, [0.5 - 0.8*jump, 0], 1.4 + 0.6*jump)

boundary:
  x: neumann

loss:
  type: weighted_l2

outputs: [rho, ux, T]
