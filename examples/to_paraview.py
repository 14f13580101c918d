"""Particles in a square with mirror walls: a film of their density and flux for ParaView, and a file for xarray."""

import numpy as np
import xarray

import apnn

solution = apnn.solve("transport_2d", time=30).with_outputs(flux="average(omega*f)")

solution.export("square.pvd", t=np.linspace(0, 0.1, 6))  # open this file in ParaView
solution.export("square.nc", t=0.1, distributions=True)

with xarray.open_dataset("square.nc") as square:
    print(square["f"].sel(x=0.25, y=0.25, method="nearest"))  # by the angle of flight
