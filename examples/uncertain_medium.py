"""Transport through a medium with two uncertain properties: how wide is the spread, and which one causes it?"""

import apnn

spec = {
    "extends": "transport_periodic",
    "name": "uncertain medium",
    "definitions": {"sigma": "level*(1 + ripple*sin(2*pi*x))"},
    "uncertainty": {
        "variables": {
            "level": {"distribution": "beta", "alpha": 2, "beta": 2, "range": [0.6, 1.4]},
            "ripple": {"distribution": "uniform", "range": [0, 0.6]},
        },
        "method": "galerkin",
        "modes": 4,
    },
}
solution = apnn.solve(spec, time=30)

statistics = solution.to_xarray(t=0.1, x=[0, 0.25, 0.5], quantiles=[0.05, 0.95], sobol=True)
print(statistics.to_dataframe().T)
print("one medium:", solution.evaluate(t=0.1, x=0.25, level=1.2, ripple=0.1))

solution.plot("uncertain_medium.png", kinds=["profiles", "maps"])
