import base64
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from solutions import DIFFUSION, known

import apnn
from apnn.compiler.documents.blocks import Math, Paragraph
from apnn.compiler.documents.web import block_html

MARKUP = '</title></pre><script>alert("$1")</script> &amp; <img src=x> $2'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def named(self, wanted):
        return [attributes for name, attributes in self.tags if name == wanted]


@pytest.fixture(scope="module")
def solution():
    solution = known(DIFFUSION | {"name": MARKUP, "description": MARKUP}, lambda t, x: {"rho": 1.25 + 0 * x})
    solution.record = replace(solution.record, trusted=False, verdict="Too short.", estimates={"rho": 0.034})
    return solution


def test_a_report_stands_alone_and_keeps_text_as_text(solution, tmp_path):
    other = known(DIFFUSION, lambda t, x: {"rho": 1 + 0 * x})
    solution.report(tmp_path / "a.html", kinds=["profiles", "maps"], against=other)
    page = Page((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert page.text.count(MARKUP) >= 3
    assert not page.named("script") + page.named("link")
    assert all(each["href"].startswith("#") for each in page.named("a"))
    images = [base64.b64decode(each["src"].removeprefix("data:image/png;base64,")) for each in page.named("img")]
    assert [each[:4] for each in images] == [b"\x89PNG"] * 2
    assert {"class": "verdict untrusted"} in page.named("p")
    assert all(words in page.text for words in ("Too short.", "3.4e-02", "2.500e-01", "The fluid limit"))
    assert page.named("mfrac")


def test_a_notebook_shows_the_verdict_as_text(solution):
    page = Page(solution._repr_html_())
    assert MARKUP in page.text
    assert "Too short." in page.text
    assert not page.named("script")


def test_text_in_a_formula_is_no_markup():
    page = Page(block_html(Paragraph((Math(r"a < b \text{<i>}"),))))
    assert (page.text, page.named("i")) == ("a<b<i>", [])


@pytest.mark.parametrize("spec", ["boltzmann_kernel", "cavity", "grey_radiation", "transport_inverse"])
def test_no_latex_is_left_in_the_derivation(spec):
    assert "\\" not in "".join(map(block_html, apnn.compile(spec).compiled.derivation.blocks))
