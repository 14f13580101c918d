extends: bgk_riemann_2d.yaml
name: bgk_riemann_3d
description: A ball of dense gas expands into a thin one (3D3V).

domain:
  space: {z: [-1, 1]}

definitions:
  uz: u[2]
  jump: (1 + tanh(100*(x^2 + y^2 + z^2 - 0.16)))/2

boundary:
  z: neumann

outputs: [rho, ux, uy, uz, T]
