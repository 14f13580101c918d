"""What all figures share: their layout, their files and their text. No window opens, and no setting stays changed."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from apnn.compiler.errors import InputError
from apnn.runtime.results.destination import write_file
from apnn.runtime.results.record import printable

Panel = Callable[[Axes], None]

FORMATS = (".png", ".pdf")
PANEL_WIDTH, PANEL_HEIGHT, TITLE_HEIGHT = 4.2, 3.1, 0.2  # in inches
TITLE_SIGNS = 42  # that fit over one panel
_STYLE: Any = {"font.size": 9, "axes.titlesize": 10, "legend.fontsize": 8, "axes.formatter.limits": (-3, 4)}
# Matplotlib's own font has no Chinese, Japanese or Korean. These come with Linux, macOS and Windows.
FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")


@contextmanager
def _styled() -> Iterator[None]:
    """A sign that no installed font has is drawn as a box, which says all that a warning would."""
    fallbacks = [name for name in FALLBACK_FONTS if name in get_font_names()]
    fonts = {"font.family": [*matplotlib.rcParams["font.family"], *fallbacks]}
    with matplotlib.rc_context(_STYLE | fonts), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")
        yield


class Picture(Figure):
    """A figure that a notebook shows, whether or not pyplot has been imported."""

    def encoded(self, format: str) -> bytes:
        image = io.BytesIO()
        with _styled():  # ticks are made as they are drawn
            self.savefig(image, format=format, dpi=120)
        return image.getvalue()

    def write(self, out: Path) -> None:
        check_format(out)
        write_file(out, self.encoded(out.suffix[1:].lower()))

    def _repr_png_(self) -> bytes:
        return self.encoded("png")


def check_format(out: Path) -> None:
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {out}: the name of a figure ends in {' or '.join(FORMATS)}")


def compose(panels: Sequence[Panel], columns: int, title: Sequence[str] = ()) -> Picture:
    """`title` holds lines of plain text."""
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    lines = [part for line in title for part in textwrap.wrap(printable(line), TITLE_SIGNS * columns, max_lines=3)]
    size = PANEL_WIDTH * columns, PANEL_HEIGHT * rows + TITLE_HEIGHT * len(lines)
    with _styled():
        figure = Picture(figsize=size, layout="constrained")
        for index, panel in enumerate(panels, 1):
            spare = index == len(panels) < rows * columns  # the last panel takes an empty place beside it
            panel(figure.add_subplot(rows, columns, (index, index + spare)))
        if lines:
            figure.suptitle("\n".join(lines), parse_math=False)
    return figure


def literal(text: str) -> str:
    """Users' text as a label. Matplotlib would set what stands between dollar signs, and hide a leading underscore."""
    escaped = printable(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped
