name: bgk_relaxation
description: Two opposed beams in a uniform gas merge into one Maxwellian, with the closed form to check against.

domain:
  time: {t: [0, 1]}
  velocity: {v: real}

parameters:
  Kn: 0.2

definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral((v - u)^2*f)/rho
  fourth: integral(v^4*f)
  beams: maxwellian(1/2, -1, 1/2) + maxwellian(1/2, 1, 1/2)

equation: dt(f) = (maxwellian(rho, u, T) - f)/Kn

scaling:
  knudsen: Kn

initial:
  f: beams

exact:
  f: maxwellian(1, 0, 3/2) + (beams - maxwellian(1, 0, 3/2))*exp(-t/Kn)
  fourth: 27/4 - 2*exp(-t/Kn)

outputs: [T, fourth]
