extends: transport_periodic.yaml
name: transport_tomography
description: Recover the profile of a scatterer, of unknown shape, from 100 density readings with noise of 0.001.

unknowns:
  f: kinetic
  sigma: {type: field, of: [x], positive: true, guess: 1}

parameters:
  eps: 0.05

definitions:
  sigma: null

observations:
  file: transport_tomography_readings.csv
  noise: 0.001

# What the readings were made with. It takes no part in the fit.
exact:
  sigma: 1 + 1.5*exp(3*(cos(2*pi*(x - 0.3)) - 1))
