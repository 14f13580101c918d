"""From the estimates to a verdict in plain words, with the remedy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from apnn.compiler.layout import Layout
from apnn.runtime.trust.bases import resized
from apnn.runtime.trust.change import CAUSES, Cause
from apnn.runtime.trust.errors import Estimate

LARGEST_ERROR = 0.02  # an error of 5% must not pass, and an estimate may be low by a factor of two
LARGEST_TAIL = 0.05
LARGEST_CHAOS_TAIL = 0.2
RAISED = 1.5  # the functions along an axis, after a rise of the resolution
LONGER = "Train for longer (--time or --steps)"
UNDEFINED = f"Do not trust this run: the solution is not finite everywhere. {LONGER}, or lower training.learning_rate."


@dataclass(frozen=True)
class Check:
    """`estimates` are the relative L² errors by output column. docs/trust.md defines the `figures`."""

    trusted: bool
    verdict: str
    figures: dict[str, float]
    estimates: dict[str, float] = field(default_factory=dict)


def judge(layout: Layout, estimate: Estimate, shown: Mapping[str, float], pinned: bool) -> Check:
    """`shown` are the figures of the solution itself."""
    judged = estimate.judged
    figures = {f"{cause}_error": estimate.worst(cause) for cause in CAUSES if estimate.worst(cause)}
    figures |= {"imbalance": estimate.imbalance, **shown}
    estimates = {name: each.share() if name in judged else each.absolute for name, each in estimate.outputs.items()}
    notes = [
        f"{name} is zero to within {each.size + each.absolute:.1g}, so its estimate is absolute."
        for name, each in estimate.outputs.items()
        if name not in judged
    ]
    if estimate.order == 1:
        notes.append("Shocks this thin are smeared, so the estimates are in the L¹ norm, at the final time.")
    if (fault := next(_faults(layout, estimate, figures, pinned), None)) is not None:
        return Check(False, " ".join([f"Do not trust this run: {fault}.", *notes]), figures, estimates)
    if judged:
        worst = max(judged, key=lambda name: estimates[name])
        notes.insert(0, f"The largest estimated error is {estimates[worst]:.1e}, in {worst}.")
    return Check(True, " ".join(["This run passes its check.", *notes]), figures, estimates)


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
        yield f"{figures['negative_mass']:.0%} of the mass is negative. {LONGER}, or {_finer(layout)}"
    if not estimate.finer and over("velocity_tail", LARGEST_TAIL):
        share = f"{figures['velocity_tail']:.0%} of the solution lies in the finest velocity functions"
        yield f"{share}, {_remedy(layout, 'velocity', pinned)}"
    if over("chaos_tail", LARGEST_CHAOS_TAIL):
        share = f"{figures['chaos_tail']:.0%} of the spread lies in the highest chaos modes"
        yield f"{share}, {_remedy(layout, 'chaos', pinned)}"


def _remedy(layout: Layout, cause: Cause, pinned: bool) -> str:
    if cause == "velocity":
        kept = " It was kept, since the spec sets it." * pinned
        return f"as the velocity basis is too coarse.{kept} {_finer(layout).replace('try', 'Try', 1)}"
    if cause == "chaos":
        modes = layout.settings.discretization.random_modes
        return f"as there are too few chaos modes. Try --set uncertainty.modes={max(3 * modes // 2, modes + 2)}"
    if cause == "boundary":
        return f"as the boundary or initial data are not met. {LONGER}, or raise their weights under `loss.terms`"
    return f"as the equations are not met closely enough. {LONGER}, and heed any warning of `apnn validate`"


def _finer(layout: Layout) -> str:
    old = layout.settings.discretization
    new = resized(layout, RAISED)
    changed = {name: axis for name, axis in new.axes.items() if axis != old.axes[name]}
    settings = [f"axes.{name}.size={axis.size}" for name, axis in changed.items() if not axis.modal]
    settings += [f"degree={new.degree}"] * any(axis.modal for axis in changed.values())
    return "try " + " ".join(f"--set discretization.{each}" for each in settings)
