"""An equation of your own, as a dictionary: a BGK gas whose collision rate depends on its state."""

import torch

import apnn

spec = {
    "name": "sound wave",
    "domain": {"time": {"t": [0, 0.2]}, "space": {"x": [0, 1]}, "velocity": {"v": "real"}},
    "parameters": {"Kn": 0.05},
    "definitions": {"rho": "integral(f)", "u": "integral(v*f)/rho", "T": "integral((v - u)^2*f)/rho"},
    "equation": "dt(f) + v*dx(f) = rho*sqrt(T)*(maxwellian(rho, u, T) - f)/Kn",
    "scaling": {"knudsen": "Kn"},
    "initial": {"f": "maxwellian(1 + 0.2*sin(2*pi*x), 0, 1)"},
    "boundary": {"x": "periodic"},
    "outputs": ["rho", "u", "T"],
}
solution = apnn.solve(spec, time=20).with_outputs(heat_flux="integral((v - u)^3*f)/2")

# Given tensors, the solution is differentiable.
x = torch.linspace(0, 1, 5, requires_grad=True)
values = solution.evaluate(t=0.2, x=x)
(slope,) = torch.autograd.grad(values["T"].sum(), x)
print("temperature gradient:", slope)
print("heat flux:           ", values["heat_flux"].detach())

solution.plot("own_equation.png", kinds=["profiles", "velocity"])
