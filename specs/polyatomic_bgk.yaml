name: polyatomic_bgk
description: A wave in a BGK gas whose molecules also store energy I in delta internal degrees of freedom.

domain:
  time: {t: [0, 0.2]}
  space: {x: [0, 1]}
  velocity: {v: real}
  internal: {I: [0, inf]}

parameters:
  Kn: 0.1
  delta: 2

definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  T_translation: integral((v - u)^2*f)/rho
  T_internal: 2*integral(I*f)/(delta*rho)
  T: (T_translation + delta*T_internal)/(1 + delta)
  states(theta): I^(delta/2 - 1)*exp(-I/theta)/(gamma_function(delta/2)*theta^(delta/2))

equation: dt(f) + v*dx(f) = (maxwellian(rho, u, T)*states(T) - f)/Kn

scaling:
  knudsen: Kn

initial:
  f: maxwellian(1 + 0.2*sin(2*pi*x), 0, 1.1)*states(0.9)

boundary:
  x: periodic

outputs: [rho, u, T_translation, T_internal]
