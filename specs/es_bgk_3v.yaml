extends: es_bgk.yaml
name: es_bgk_3v
description: The ellipsoidal-statistical model of a monatomic gas, with three velocity dimensions (1D3V).

domain:
  velocity: {vz: real}

definitions:
  T: trace(P)/(3*rho)
  Theta: T*identity(3)/Pr + (1 - 1/Pr)*P/rho
  target: rho*exp(-dot(c, dot(inverse(Theta), c))/2)/sqrt(det(2*pi*Theta))
