extends: bgk_wave.yaml
name: es_bgk
description: The ellipsoidal-statistical model, whose anisotropic Gaussian gives BGK the Prandtl number of a real gas.

parameters:
  Kn: 0.03
  Pr: 2/3

definitions:
  c: v - u
  Theta: T*identity(3)/Pr + (1 - 1/Pr)*integral(outer(c, c)*f)/rho
  target: rho*exp(-dot(c, dot(inverse(Theta), c))/2)/sqrt((2*pi)^3*det(Theta))

equation: dt(f) + vx*dx(f) = Pr*rho*sqrt(T)*(target - f)/Kn

outputs: [rho, ux, T]
