extends: bgk_riemann.yaml
name: bgk_riemann_2d
description: A cylinder of dense gas expands into a thin one (2D3V).

domain:
  space: {x: [-1, 1], y: [-1, 1]}

definitions:
  uy: u[1]
  jump: (1 + tanh(100*(x^2 + y^2 - 0.16)))/2

equation: dt(f) + dot(v, grad(f)) = (maxwellian(rho, u, T) - f)/Kn

boundary:
  y: neumann

outputs: [rho, ux, uy, T]
