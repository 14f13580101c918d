"""The compiler, stage by stage. Each is a function from one frozen record to the next.

read_model        spec → Model: load, merge, parse and check
with_totals       Model → Model: conserved integrals over space take their initial values
check_model       Model → diagnostics: what is not supported, or has no finite or no valid value
analyse           Model → Structure: collision part, invariants, equilibrium, regime, symmetries
derive            Structure → System: the micro-macro system and the terms of the loss
choose_settings   System → Settings: velocity basis, network and optimiser
check_system      System → diagnostics: signs, weights, overrides and sizes

The rest is worked out when it is first asked for.

ModuleWriter      System → source: lower to a velocity basis, and emit
layout_of         System → Layout: what the runtime needs to know about the module
derivation        System → Document, which is rendered as Markdown and as LaTeX
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from apnn.compiler.analysis.structure import analyse
from apnn.compiler.checks import check_model, check_system
from apnn.compiler.defaults import choose_settings
from apnn.compiler.derivation.system import System, derive
from apnn.compiler.documents import render
from apnn.compiler.documents.blocks import Document
from apnn.compiler.documents.derivation import derivation
from apnn.compiler.documents.summary import plain, summary
from apnn.compiler.emission.plan import layout_of
from apnn.compiler.emission.python import ModuleWriter
from apnn.compiler.errors import Diagnostic, Place
from apnn.compiler.language import limits, read_model
from apnn.compiler.language.load import MAPPING_NAME
from apnn.compiler.layout import Layout
from apnn.compiler.model import Model, Spec
from apnn.compiler.settings import Settings
from apnn.compiler.totals import with_totals
from apnn.compiler.work import bounded_work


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
            return layout_of(self.system, self.settings)

    def _bounded(self) -> AbstractContextManager[None]:
        return bounded_work(self.model.place(), limits.WRITING_WORK)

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
    place = Place(MAPPING_NAME if isinstance(spec, Mapping) else str(spec))
    # Analysis tries the spec out numerically, and judges for itself what overflows.
    with bounded_work(place, limits.ANALYSIS_WORK), np.errstate(all="ignore"):
        model = with_totals(read_model(spec, settings))
        remarks = check_model(model)
        system = derive(analyse(model))
        chosen = choose_settings(system)
        return Compiled(system, chosen, (*remarks, *check_system(system, chosen)))
