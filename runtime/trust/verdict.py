"""From the estimates to a verdict in plain words, with the remedy."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from apnn.compiler.layout import Layout
from apnn.runtime.trust.bases import resized
from apnn.runtime.trust.change import CAUSES, Cause
from apnn.runtime.trust.errors import Estimate

LARGEST_ERROR = 0.02  # an error of 5% must not pass, and an estimate may be low by a factor of two
LARGEST_TAIL = 0.05
LARGEST_CHAOS_TAIL = 0.2
RAISED = 1.5  # the functions along an axis, after a rise of the resolution
LONGER = "Train for longer (--time or --steps)"
UNDEFINED = f"the solution is not finite everywhere. {LONGER}, or lower training.learning_rate"


@dataclass(frozen=True)
class Check:
    """`fault` is the reason, if there is one, not to trust the run. docs/trust.md defines the `figures`.

    `estimates` are the errors by output column: relative ones, but for the outputs that are `vanishing`.
    """

    fault: str | None
    figures: dict[str, float]
    estimates: dict[str, float] = field(default_factory=dict)
    vanishing: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()

    @property
    def trusted(self) -> bool:
        return self.fault is None

    @property
    def verdict(self) -> str:
        if self.fault is not None:
            return " ".join([f"Do not trust this run: {self.fault}.", *self.notes])
        sentences = ["This run passes its check."]
        if relative := self._relative:
            worst = max(relative, key=lambda name: relative[name])
            sentences.append(f"The largest estimated error is {relative[worst]:.1e}, in {worst}.")
        return " ".join([*sentences, *self.notes])

    @property
    def _relative(self) -> dict[str, float]:
        return {name: each for name, each in self.estimates.items() if name not in self.vanishing}

    def widened(self, errors: Mapping[str, float]) -> Check:
        """With further relative `errors` of some outputs, which are independent of the solver's."""
        wider = {name: min(1.0, math.hypot(each, errors.get(name, 0))) for name, each in self._relative.items()}
        return replace(self, estimates=self.estimates | wider)


def judge(layout: Layout, estimate: Estimate, shown: Mapping[str, float], pinned: bool) -> Check:
    """`shown` are the figures of the solution itself."""
    figures = {f"{cause}_error": estimate.worst(cause) for cause in CAUSES if estimate.worst(cause)}
    figures |= {"imbalance": estimate.imbalance, **shown}
    vanishing = {name: each for name, each in estimate.outputs.items() if name not in estimate.judged}
    estimates = {name: each.absolute if name in vanishing else each.share() for name, each in estimate.outputs.items()}
    notes = [
        f"{name} is zero to within {each.size + each.absolute:.1g}, so its estimate is absolute."
        for name, each in vanishing.items()
    ]
    if estimate.order == 1:
        notes.append("Shocks this thin are smeared, so the estimates are in the L¹ norm, at the final time.")
    fault = next(_faults(layout, estimate, figures, pinned), None)
    return Check(fault, figures, estimates, frozenset(vanishing), tuple(notes))


def _faults(layout: Layout, estimate: Estimate, figures: Mapping[str, float], pinned: bool) -> Iterator[str]:
    """The gravest first. A figure that is not a number is over its limit."""

    def over(name: str, limit: float) -> bool:
        return not figures.get(name, 0.0) <= limit

    if over("velocity_edge", LARGEST_ERROR / 2):
        yield (
            f"the solution still has {figures['velocity_edge']:.0%} of its peak at the end of the velocity grid. "
            "Widen the `range` under `discretization.axes`, or choose another `basis` there"
        )
    for name, error in sorted(estimate.judged.items(), key=lambda entry: -entry[1].share()):
        if error.share() > LARGEST_ERROR:
            size = "wholly wrong" if error.share() > 0.5 else f"off by about {error.share():.0%}"
            yield f"{name} may be {size}, {_remedy(layout, max(CAUSES, key=error.share), pinned)}"
    if over("imbalance", LARGEST_ERROR):
        yield f"the conserved quantities are out of balance by {figures['imbalance']:.0%}. {LONGER}"
    if over("negative_mass", LARGEST_TAIL):
        other = f", or try {finer}" if (finer := _finer(layout)) else ""
        yield f"{figures['negative_mass']:.0%} of the mass is negative. {LONGER}{other}"
    if not estimate.finer and over("velocity_tail", LARGEST_TAIL):
        share = f"{figures['velocity_tail']:.0%} of the solution lies in the finest velocity functions"
        yield f"{share}, {_remedy(layout, 'velocity', pinned)}"
    if over("chaos_tail", LARGEST_CHAOS_TAIL):
        share = f"{figures['chaos_tail']:.0%} of the spread lies in the highest chaos modes"
        yield f"{share}, {_remedy(layout, 'chaos', pinned)}"


def _remedy(layout: Layout, cause: Cause, pinned: bool) -> str:
    if cause == "velocity":
        kept = " It was kept, since the spec sets it." if pinned else ""
        return f"as the velocity basis is too coarse.{kept} Try {_finer(layout)}"
    if cause == "chaos":
        modes = layout.settings.discretization.random_modes
        return f"as there are too few chaos modes. Try --set uncertainty.modes={max(3 * modes // 2, modes + 2)}"
    if cause == "boundary":
        return f"as the boundary or initial data are not met. {LONGER}, or raise their weights under `loss.terms`"
    return f"as the equations are not met closely enough. {LONGER}, and heed any warning of `apnn validate`"


def _finer(layout: Layout) -> str:
    """The options for a finer basis, if there is one. A spec may have set sizes or a degree, so both are given."""
    old, new = layout.settings.discretization, resized(layout, RAISED)
    settings = [f"axes.{name}.size={axis.size}" for name, axis in new.axes.items() if axis != old.axes[name]]
    if new.degree != old.degree:
        settings.append(f"degree={new.degree}")
    return " ".join(f"--set discretization.{each}" for each in settings)
