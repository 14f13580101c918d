"""Two losses on the way to the diffusion limit, each measured against a classical solution.

Run it again after an interruption, and it does only what is left.
"""

import apnn

results = apnn.sweep(
    "transport_periodic",
    over={"eps": [0.1, 1e-4], "loss.type": ["l2", "apnn"]},
    steps=500,
    reference=True,
    out="compare_losses",  # the runs, sweep.csv and sweep.png
)
print(results)
