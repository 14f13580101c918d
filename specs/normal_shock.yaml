name: normal_shock
description: A smooth step between two Rankine-Hugoniot states steepens into the structure of a standing shock.

domain:
  time: {t: [0, 10]}
  space: {x: [-20, 20]}
  velocity: {v: real}

parameters:
  Mach: 1.4
  u1: Mach*sqrt(3)
  rho2: 2*Mach^2/(Mach^2 + 1)
  T2: (3*Mach^2 - 1)/(2*rho2)

definitions:
  rho: integral(f)
  u: integral(v*f)/rho
  T: integral((v - u)^2*f)/rho
  ahead: maxwellian(1, u1, 1)
  behind: maxwellian(rho2, u1/rho2, T2)

equation: dt(f) + v*dx(f) = rho*(maxwellian(rho, u, T) - f)

initial:
  f: ahead + (behind - ahead)*(1 + tanh(x/3))/2

boundary:
  x:
    lower: {inflow: ahead}
    upper: {inflow: behind}

outputs: [rho, u, T]
