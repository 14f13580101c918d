"""Why the micro-macro split matters: a network with it and one without, on the way to the diffusion limit.

Run it again after an interruption, and it does only what is left.
"""

import apnn

results = apnn.sweep(
    "transport_periodic",
    set={"loss.type": "l2"},
    over={"eps": [0.1, 1e-4], "network.ansatz": ["split", "unsplit"]},
    steps=500,
    reference=True,
    out="split_or_not",  # the runs, sweep.csv and sweep.png
)
print(results)
