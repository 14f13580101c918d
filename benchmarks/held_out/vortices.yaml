name: vortices
description: Vortices and an oblique density wave in a cool BGK gas on a periodic rectangle (2D2V).

domain:
  time: {t: [0, 0.3]}
  space: {x: [0, 2], y: [0, 3]}
  velocity: {vx: real, vy: real}

parameters:
  Kn: 0.03

definitions:
  a: pi*x
  b: 2*pi*y/3
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral(norm(v - u)^2*f)/(2*rho)
  ux: u[0]

equation: dt(f) + dot(v, grad(f)) = (maxwellian(rho, u, T) - f)/Kn

scaling:
  knudsen: Kn

initial:
  f: maxwellian(1 + 0.2*cos(a + b), [0.2*sin(a)*cos(b), -0.3*cos(a)*sin(b)], 0.6)

boundary:
  x: periodic
  y: periodic

loss:
  type: weighted_l2

outputs: [rho, ux, T]
