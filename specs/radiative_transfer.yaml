name: radiative_transfer
description: Diffuse light falls on a slab that scatters forwards and absorbs nothing; part of it comes through.

domain:
  space: {x: [0, 1]}
  velocity: {omega: sphere}

unknowns: {I: kinetic}

parameters:
  mean_free_path: 1
  g: 0.3  # the mean cosine of the scattering angle

definitions:
  mu: omega[0]
  J: average(I)
  transmitted: 4*average(mu*I)
  backward: 4*average(where(mu < 0, -mu*I, 0))

# The phase function is 1 + 3 g cos(angle). Its part in the azimuth drops out, since the light has none.
equation: mu*dx(I) = (average((1 + 3*g*mu*mu')*I') - I)/mean_free_path

scaling:
  knudsen: mean_free_path

boundary:
  x:
    lower: {inflow: 1}
    upper: {inflow: 0}

outputs: [J, transmitted, backward]
