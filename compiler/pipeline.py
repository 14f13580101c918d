"""The compiler, stage by stage. Each is a function from one frozen record to the next.

read_model        spec → Model: load, merge, parse and check
check_model       Model → diagnostics: what is not supported, or has no finite or no valid value
analyse           Model → Structure: collision part, invariants, equilibrium, regime, symmetries
derive            Structure → System: the micro-macro system and the terms of the loss
choose_settings   System → Settings: velocity basis, network and optimiser
check_system      System → diagnostics: signs, weights, overrides and sizes

The rest is worked out when it is first asked for.

ModuleWriter      System → source: lower to a velocity basis, and emit
derivation        System → Document, which is rendered as Markdown and as LaTeX
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from apnn.compiler.analysis.probe import first_guesses
from apnn.compiler.analysis.structure import analyse
from apnn.compiler.checks import check_model, check_system
from apnn.compiler.defaults import choose_settings
from apnn.compiler.derivation.system import System, derive
from apnn.compiler.documents import render
from apnn.compiler.documents.blocks import Document
from apnn.compiler.documents.derivation import derivation
from apnn.compiler.documents.summary import plain, summary
from apnn.compiler.emission.python import ModuleWriter, assembled
from apnn.compiler.errors import Diagnostic, Place
from apnn.compiler.graph import Expr, Unknown, coordinates, descendants, find
from apnn.compiler.language import read_model
from apnn.compiler.layout import Derivatives, Functional, Guess, Input, Layout, Output, Region
from apnn.compiler.model import Model
from apnn.compiler.separation import is_kinetic
from apnn.compiler.settings import Settings
from apnn.compiler.work import bounded_work

Spec = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Compiled:
    system: System
    settings: Settings
    diagnostics: tuple[Diagnostic, ...] = ()  # warnings and notes

    @property
    def model(self) -> Model:
        return self.system.structure.model

    @cached_property
    def source(self) -> str:
        """The PyTorch module."""
        with self._bounded():
            return ModuleWriter(self.system, self.settings.discretization).source()

    @cached_property
    def summary(self) -> str:
        """What the compiler found, in a few plain lines."""
        with self._bounded():
            return summary(self.system, self.settings)

    @cached_property
    def derivation(self) -> Document:
        with self._bounded():
            return derivation(self.system, self.settings)

    @property
    def markdown(self) -> str:
        """The derivation, with dollar mathematics."""
        with self._bounded():
            return render.markdown(self.derivation)

    @property
    def latex(self) -> str:
        """The derivation, as a whole document for pdfLaTeX."""
        with self._bounded():
            return render.latex(self.derivation)

    @cached_property
    def layout(self) -> Layout:
        with self._bounded():
            return _layout(self.system, self.settings)

    def _bounded(self) -> AbstractContextManager[None]:
        return bounded_work(Place(self.model.place().file))

    @property
    def document(self) -> dict[str, Any]:
        """The spec with every derived default pinned."""
        document, loss = {**self.model.document, **self.settings.document()}, self.system.loss
        settled = {key: getattr(loss, key) for key in ("type", "norm", "mode_exponent", "constraints")}
        if loss.weight is not None and self.model.loss.weight is None:
            settled["weight"] = plain(loss.weight)
        document["loss"] = {**document.get("loss", {}), **settled}
        if (uncertainty := self.model.uncertainty) is not None:
            modes = {} if uncertainty.method == "sampling" else {"modes": self.settings.discretization.random_modes}
            document["uncertainty"] = {**document["uncertainty"], "method": uncertainty.method, **modes}
        return document


def compile_spec(spec: Spec, settings: Sequence[str] = ()) -> Compiled:
    """`spec` is a path, a library name or a mapping; `settings` are like "Kn=0.1"."""
    # Analysis tries the spec out numerically, and judges for itself what overflows.
    with bounded_work(Place("<spec>" if isinstance(spec, Mapping) else str(spec))), np.errstate(all="ignore"):
        model = read_model(spec, settings)
        remarks = check_model(model)
        system = derive(analyse(model))
        chosen = choose_settings(system)
        return Compiled(system, chosen, (*remarks, *check_system(system, chosen)))


def _derivatives(model: Model, exprs: Iterable[Expr]) -> Derivatives:
    found = {
        tuple(along.label for along in op.derivatives if along not in model.kinetic_coordinates)
        for op in find(Unknown, *exprs).values()
    }
    return tuple(sorted(found | {()}))


def _layout(system: System, settings: Settings) -> Layout:
    structure = system.structure
    model = structure.model
    inputs = [
        Input(
            i.coordinate.label,
            "time" if i is model.time else "space",
            i.lower,
            i.upper,
            i is not model.time and structure.is_periodic(i.coordinate),
        )
        for i in model.extent
    ]
    inputs += [
        Input(name, "parameter", *each.range, log=each.log)
        for name, each in model.parameters.items()
        if each.kind == "range" and each.range
    ]
    outer = list(assembled(system).values())
    regions = [
        Region(
            name=group.name,
            kind=group.kind,
            derivatives=_derivatives(
                model, [*(term.residual for term in group.terms), *outer * (group.kind != "interior")]
            ),
            coordinate=None if group.coordinate is None else group.coordinate.label,
            side=group.side,
            terms=tuple(term.name for term in group.terms),
        )
        for group in system.groups
    ]
    integrands = {name: each.integrand for name, each in system.functionals.items()}
    regions += [Region(name, "functional", _derivatives(model, [integrands[name]])) for name in system.conditioned]
    relaxing = [*(each.equation for each in system.micro_macro.values()), *structure.exchange.balances]
    stiffness = next((each.stiffness for each in relaxing if model.knudsen in descendants(each.stiffness)), None)
    return Layout(
        name=model.name,
        inputs=tuple(inputs),
        velocity=tuple(each.label for each in model.kinetic_coordinates),
        parameters={name: each.value for name, each in model.parameters.items() if each.kind == "fixed"},
        uncertainty=model.uncertainty,
        variables=system.variables,
        regions=tuple(regions),
        outputs=tuple(
            Output(name, frozenset(each.label for each in coordinates(value)), is_kinetic(value))
            for name, value in model.outputs.items()
        ),
        output_derivatives=_derivatives(model, [*system.outputs.values(), *integrands.values()]),
        limit_derivatives=None if system.limit is None else _derivatives(model, system.limit.residuals.values()),
        exact=tuple(system.exact),
        soft=system.loss.constraints == "soft",
        mode_exponent=system.loss.mode_exponent,
        stiffness=None if stiffness is None else (stiffness.as_base_exp()[0].label, float(stiffness.as_base_exp()[1])),
        departure=system.departure,
        diffusive=any(each.middle != 0 for each in structure.balances),
        settings=settings,
        functionals=tuple(
            Functional(name, tuple(c.label for c in each.over), {c.label: value for c, value in each.at})
            for name, each in system.functionals.items()
        ),
        guesses=tuple(Guess(name, value, model.parameters[name].log) for name, value in first_guesses(model).items()),
        observations=model.observations,
        fields=model.fields,
    )
