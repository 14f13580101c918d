extends: bgk_wave.yaml
name: bgk_square
description: A density wave in a periodic square (2D3V).

domain:
  space: {y: [-0.5, 0.5]}

equation: dt(f) + dot(v, grad(f)) = (maxwellian(rho, u, T) - f)/Kn

initial:
  f: maxwellian(1 + 0.5*sin(2*pi*x)*sin(2*pi*y), 0, 1)

boundary:
  y: periodic
