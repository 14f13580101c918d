"""Columns of numbers as CSV."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import orjson

from apnn.runtime.results.grids import Array

ROWS_A_PIECE = 20_000


def csv_pieces(parts: Iterable[Mapping[str, Array]]) -> Iterator[bytes]:
    """One table from `parts` with the same names. The columns of a part broadcast against each other.

    The names are those of the spec's language, so none holds a separator or starts a spreadsheet's formula.
    """
    for index, columns in enumerate(parts):
        if not index:
            yield ",".join(columns).encode() + b"\n"
        full = np.broadcast_arrays(*columns.values())
        for start in range(0, full[0].size, ROWS_A_PIECE):
            yield _lines(np.stack([values.flat[start : start + ROWS_A_PIECE] for values in full], axis=1))


def _lines(rows: Array) -> bytes:
    """Every number has the fewest digits that read back as the same float. orjson finds them far faster than `repr`."""
    if not np.isfinite(rows).all():  # JSON has no word for these
        return "".join(",".join(map(repr, row)) + "\n" for row in rows.tolist()).encode()
    return orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b"],[", b"\n") + b"\n"
