"""Run `apnn validate` on a spec beyond each stated limit, and print its CPU time and peak memory, start-up included.

python benchmarks/limits.py
"""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from usage import measure


def defined(expression: str) -> str:
    return f"definitions: {{a: {json.dumps(expression)}}}\noutputs: [a]"


def chain(first: str, step: str, count: int) -> str:
    steps = (f"  a{index + 1}: {step.format(this=f'a{index}', next=f'a{index + 1}')}" for index in range(count))
    return "\n".join(["definitions:", f"  a0: {first}", *steps])


def variables(count: int, size: int, rest: str = "") -> str:
    each = ", ".join(f"z{index}: {{distribution: normal, size: {size}}}" for index in range(count))
    return f"uncertainty: {{variables: {{{each}}}, {rest}}}"


EIGHTEEN = f"{{values: {list(range(18))}}}"
TABLES = {"large.csv": "x,y\n" + "0,1\n" * 2_000_000, "long.csv": "x,y\n" + "0,1\n" * 990_000}
CHANGES = {
    "file size": "#" * 20_000_000,
    "values": f"outputs: {[0] * 60_000}",
    "YAML levels": "training: " + "[" * 50_000 + "]" * 50_000,
    "aliases": "name: &a x\noutputs: [" + "*a, " * 10_000 + "]",
    "doubling aliases": chain("&a0 [1]", "&{next} [*{this}, *{this}]", 40),
    "table size": defined('table("large.csv", x)'),
    "table rows": defined('table("long.csv", x)'),
    "expression length": defined("x+" * 90_000 + "x"),
    "expression levels": defined("(" * 4_000 + "x" + ")" * 4_000),
    "doubling definitions": chain("x", "{this} + sin({this})", 1_000),
    "chained definitions": chain("x", "sin({this})", 4_000),
    "derivatives": defined("dx(" * 30 + "T" + ")" * 30),
    "nested sums": defined("sum(sum(sum(sin(i*x + j*t + k), i, 1, 999), j, 1, 999), k, 1, 999)"),
    "operations": "definitions:"
    + "".join(f"\n  b{index}: sum(sin(i*x + {index}*t + 1), i, 1, 100)" for index in range(20)),
    "exponent": defined("9^9^9"),
    "digits": chain("1.1", "{this}*{this}", 60),
    "sum": defined("sum(x, i, 0, 1e9)"),
    "determinant": defined("det(x*identity(30))"),
    "random variables": variables(500, 1_000),
    "Gauss nodes": variables(1, 1_000, "method: galerkin, modes: 100"),
    "discrete velocities": f"domain: {{velocity: {{vx: {EIGHTEEN}, vy: {EIGHTEEN}, vz: {EIGHTEEN}}}}}",
    "velocity basis": "discretization: {degree: 200, axes: {vy: {size: 2048}, vz: {size: 2048}}}",
    "step": "training: {points: 1000000}\ndiscretization: {degree: 60}",
    "work: a high moment": defined("integral((vx*vy*vz)^100*maxwellian(rho, u, T))"),
    "work: derivatives": defined("integral(" + "dx(" * 7 + "maxwellian(rho, u, T)*vx^4" + ")" * 8),
}


def report(label: str, path: Path) -> None:
    with tempfile.TemporaryFile() as output:
        usage = measure("-m", "apnn", "validate", "--json", path, stdout=output)
        output.seek(0)
        (finding,) = json.load(output)
    verdict = "ACCEPTED" if finding["valid"] else finding["diagnostics"][0]["message"]
    print(f"{label:22} {usage.processor_seconds:4.1f} s {1000 * usage.gigabytes:4.0f} MB  {verdict[:80]}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in (TABLES | {f"{index}.yaml": f"extends: {index + 1}.yaml" for index in range(50)}).items():
            (folder / file).write_text(text, encoding="utf-8")
        report("extends", folder / "0.yaml")
        for label, change in CHANGES.items():
            (folder / "spec.yaml").write_text(f"extends: bgk_wave\n{change}", encoding="utf-8")
            report(label, folder / "spec.yaml")


if __name__ == "__main__":
    main()
