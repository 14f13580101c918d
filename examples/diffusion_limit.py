"""Linear transport deep in its diffusion limit: train a network, and check it against the derived fluid equation."""

import apnn

problem = apnn.compile("transport_periodic", set={"eps": 1e-8})
print(problem)

network = apnn.solve(problem, time=20)
fluid = apnn.reference(problem, limit=True)

print(network)
print(apnn.compare(network, fluid))
network.plot("diffusion_limit.png", against=fluid)
