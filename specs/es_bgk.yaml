name: es_bgk
description: The ellipsoidal-statistical model, whose anisotropic Gaussian sets the Prandtl number of a BGK gas (1D2V).

domain:
  time: {t: [0, 0.1]}
  space: {x: [-0.5, 0.5]}
  velocity: {vx: real, vy: real}

parameters:
  Kn: 0.03
  Pr: 2/3

definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  ux: u[0]
  c: v - u
  P: integral(outer(c, c)*f)
  T: trace(P)/(2*rho)
  Theta: T*identity(2)/Pr + (1 - 1/Pr)*P/rho
  target: rho*exp(-dot(c, dot(inverse(Theta), c))/2)/(2*pi*sqrt(det(Theta)))

equation: dt(f) + vx*dx(f) = Pr*rho*(target - f)/Kn

scaling:
  knudsen: Kn

initial:
  f: maxwellian(1 + 0.3*sin(2*pi*x), 0, 1 + 0.2*cos(2*pi*x))

boundary:
  x: periodic

outputs: [rho, ux, T]
