"""One network for a whole range of scatterers, and the derivative of its answer by the scattering rate."""

import torch

import apnn

spec = {
    "extends": "transport_periodic",
    "name": "range of scatterers",
    "parameters": {"rate": {"range": [0.5, 2]}},
    "definitions": {"sigma": "rate*(1 + 0.5*sin(2*pi*x))"},
}
solution = apnn.solve(spec, time=30)

rate = torch.linspace(0.5, 2, 4, requires_grad=True)
peak = solution.evaluate(t=0.1, x=0.0, rate=rate)["rho"]
(slope,) = torch.autograd.grad(peak.sum(), rate)
for row in zip(rate.tolist(), peak.tolist(), slope.tolist(), strict=True):
    print("rate {:.1f}: the density is {:.4f}, and its derivative {:.4f}".format(*row))

solution.plot("sensitivity.png", kinds=["profiles"])
