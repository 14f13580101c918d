"""Runs what the manual shows: the examples, the notebook, and the snippets of each page, in order, in a new folder.

Of a page, that is its `python` blocks, the `apnn` commands of its `sh` blocks, and its `yaml` blocks that are whole
specs. One whose first line is `# NAME.yaml` is saved under that name. Training is cut to two steps of a small network.
"""

import ast
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import typer
from solutions import QUICK, command

import apnn
from apnn import cli, specs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
STEPS = 2
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def briefly(tmp_path, monkeypatch):
    solve, reference = apnn.solve, apnn.reference

    def solve_briefly(spec, *, set=(), **options):
        small = [f"{section}.{key}={value}" for section, values in QUICK.items() for key, value in values.items()]
        return solve(apnn.compile(spec, set=set), set=small, **options | {"time": None, "steps": STEPS})

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(apnn, "solve", solve_briefly)
    monkeypatch.setattr(apnn, "reference", lambda spec, **options: reference(spec, **options | {"tolerance": 0.1}))
    return monkeypatch


def shorten_deepxde(monkeypatch):
    from apnn.runtime.deepxde import dde

    train, options = dde.Model.train, dde.optimizers.LBFGS_options
    for key in ("maxiter", "maxfun", "iter_per_step", "fun_per_step"):
        monkeypatch.setitem(options, key, STEPS)
    monkeypatch.setattr(dde.optimizers, "set_LBFGS_options", lambda **_: None)
    monkeypatch.setattr(dde.Model, "train", lambda model, *_, **given: train(model, **given | {"iterations": STEPS}))


def commands(script):
    """The arguments of each `apnn` command in it, and any file that its output goes to."""
    for line in re.split(r"\n|&&", script.replace("\\\n", " ")):
        words = shlex.split(re.sub(r"^\s*apnn-compile ", "apnn compile ", line), comments=True)
        if words[:1] == ["apnn"]:
            yield (words[1:-2], words[-1]) if words[-2] == ">" else (words[1:], None)


def run_spec(text):
    named = re.match(r"# (\S+\.yaml)\n", text)
    sections = set(re.findall(r"^\w+(?=:)", text, re.MULTILINE))
    if named or "extends" in sections or {"domain", "equation"} <= sections:
        path = Path(named[1] if named else "snippet.yaml")
        path.write_text(text, encoding="utf-8")
        apnn.compile(path)


def run_script(text, capsys):
    for arguments, file in commands(text):
        status, data, messages = command(capsys, *arguments)
        assert status in (0, 3), f"apnn {shlex.join(arguments)}\n{messages}"
        if file:
            Path(file).write_text(data, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_the_snippets_of_a_page_run(page, briefly, capsys):
    for table in specs.path("bgk_wave").parent.glob("*.csv"):
        shutil.copy(table, ".")
    namespace = {"__name__": "__main__"}
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            if "dde." in text:
                shorten_deepxde(briefly)
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sh":
            run_script(text, capsys)
        elif language == "yaml":
            run_spec(text)


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs_to_its_files(example, briefly, tmp_path):
    if "dde." in example.read_text(encoding="utf-8"):
        shorten_deepxde(briefly)
    runpy.run_path(str(example), run_name="__main__")
    assert list(tmp_path.iterdir())


def test_the_notebook_runs_and_shows_its_results(briefly):
    cells = json.loads((ROOT / "examples/tour.ipynb").read_text(encoding="utf-8"))["cells"]
    namespace, shown = {}, []
    for cell in (each for each in cells if each["cell_type"] == "code"):
        tree = ast.parse("".join(cell["source"]))
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
        exec(ast.unparse(tree), namespace)
        value = eval(ast.unparse(last), namespace)
        shown += [kind for kind in ("markdown", "html", "png") if getattr(value, f"_repr_{kind}_", str)()]
    assert shown == ["markdown", "html", "html", "png", "html"]


def test_the_examples_in_the_help_are_valid_usage():
    group = typer.main.get_command(cli.APNN)
    for each in (group, *group.commands.values()):
        examples = list(commands("\n".join(re.findall(r"^ +apnn.*", each.help, re.MULTILINE))))
        assert examples, each.name
        for (name, *arguments), _ in examples:
            group.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_the_links_of_a_page_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", BLOCK.sub("", page.read_text(encoding="utf-8"))):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], file
