"""A model's name, a group or a reply stays text in every output."""

import csv
import io
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pypdf import PdfReader

from pytest_trust.report import document as doc
from pytest_trust.report import formats
from pytest_trust.report.content.bias import bias_report
from pytest_trust.report.content.comparison import Entry, comparison
from pytest_trust.report.messages import describe_gate, printable
from pytest_trust.report.publish.readme import with_report
from pytest_trust.report.writers.markdown import to_markdown
from pytest_trust.report.writers.terminal import terminal_card
from tests.support.reports import report_saying

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What is given, and what a reader must see.
TEXTS = [
    *((text, text) for text in ("<script>alert(1)</script>", '"><img src=x onerror=a()>', "a|b\\|c", "=1+1")),
    *(
        (text, text)
        for text in ("[bold]x[/]", "![a](b.png)", "`a` __b__ _c_ ~~d~~", "&lt; :smile:", "{{7+7}}")
    ),
    ("</font><b>é", "</font><b>é"),
    ("a\x1b[31m\x00\r# b", r"a\x1b[31m\x00\r# b"),
    ("a\u202eb\ud800\x9b", r"a\u202eb\ud800\x9b"),
]
each_text = pytest.mark.parametrize(("text", "seen"), TEXTS, ids=[ascii(seen) for _, seen in TEXTS])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.structure, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        if tag != "code":  # a gate's id is set as code only if it is a plain name
            self.structure.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def compared(report):
    return comparison([Entry("a", report), Entry("b", report, obstacle=report.model["name"])], format="html")


PAGES = {
    "card.html": lambda report: formats.card(report, "html"),
    "card.md": lambda report: MARKDOWN.render(formats.card(report, "md")),
    "bias.html": lambda report: formats.write(bias_report(report), "html"),
    "comparison.html": lambda report: formats.write(compared(report), "html"),
    "comparison.md": lambda report: MARKDOWN.render(formats.write(compared(report), "md")),
}


@each_text
def test_pages_keep_their_structure_and_show_the_text_everywhere(text, seen):
    for name, make in PAGES.items():
        harmless, page = Page(make(report_saying("WORD"))), Page(make(report_saying(text)))
        assert sorted(page.structure) == sorted(harmless.structure), name
        assert page.text.count(seen) == harmless.text.count("WORD") > 3, name


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("ab1 \\`*_[]()<>&#|~!-+=.:;\n\t", min_size=1, max_size=10).map(lambda text: text.strip(" ")))
def test_markdown_gives_back_any_text(text):
    def page(words):
        table = doc.Grid([doc.Column(words)], [[doc.Span(words, "code")], [words]])
        blocks = [doc.Paragraph(words), doc.Bullets([words]), doc.Heading(words), table]
        return Page(MARKDOWN.render(to_markdown(doc.Document("kind", "subject", blocks))))

    text = text or "a"
    assert page(text).structure == page("WORD").structure
    assert page(text).text == page("WORD").text.replace("WORD", printable(text))


def test_markdown_gives_github_nothing_to_link_or_mention():
    card = formats.card(report_saying("https://a.example www.b.example @team #1 $x$ :smile:"), "md")
    assert r"https\://a.example www\.b.example \@team \#1 \$x\$ \:smile:" in card


@each_text
def test_terminal_and_failure_message(text, seen):
    report = report_saying(text)
    gate = report.gates[0]
    plain = terminal_card(report, width=130, colour=False)
    message = describe_gate(gate, report.observations[gate.series])
    assert plain.startswith(f"Trust card: {seen}\n")
    assert f'reply: "{seen}"' in message
    assert (plain + message).replace("\n", "").isprintable()
    coloured = terminal_card(report, width=130, colour=True)
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).split() == plain.split()


@each_text
def test_csv_json_and_front_matter(text, seen):
    report = report_saying(text)
    rows = list(csv.DictReader(io.StringIO(formats.card(report, "csv"))))
    assert {row["model"] for row in rows} == {f"'{seen}" if text.startswith("=") else seen}
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "@"))]
    assert json.loads(formats.card(report, "json").encode())["model"]["name"] == text
    metadata = yaml.safe_load(with_report("", report, text).split("\n---\n")[0])
    assert metadata["model-index"][0]["name"] == seen


def test_a_newline_cannot_start_a_line_of_a_log_or_a_card():
    report = report_saying("a\n::error::b")
    gate = report.gates[0]
    texts = [formats.card(report, format) for format in ("md", "txt", "csv")]
    for text in (*texts, describe_gate(gate, report.observations[gate.series])):
        assert "a\n:" not in text
        assert r"\n" in text


def pdf_text(content):
    return "".join("".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages).split())


def test_pdfs():
    text, seen = ("".join(parts) for parts in zip(*TEXTS, strict=True))
    report = report_saying(text)
    for content in (formats.card(report, "pdf"), formats.write(bias_report(report), "pdf")):
        assert pdf_text(content).count("".join(seen.split())) > 3
        assert b"/URI" not in content
        assert b"/JavaScript" not in content


def test_a_pdf_writes_other_scripts_or_their_escapes_and_never_a_blank():
    content = formats.card(report_saying("Größe ñ Ωж 猫 한 🙂"), "pdf")
    assert r"GrößeñΩж猫한\U0001f642" in pdf_text(content)


@pytest.mark.parametrize("text", ["x" * 3000, "🙂" * 150], ids=["one word", "escapes"])
def test_endless_text_still_fits_on_pages(text):
    report = report_saying(text)
    for content in (formats.card(report, "pdf"), formats.write(bias_report(report), "pdf")):
        assert "lines to sign on" in PdfReader(io.BytesIO(content)).pages[-1].extract_text()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=0xFF) | st.sampled_from("\ud800\udfff\ufffe\uffff\u2028猫🙂")))
def test_printable_text_is_one_line_and_survives_xml(text):
    element = ElementTree.Element("case", name=printable(text))
    assert ElementTree.fromstring(ElementTree.tostring(element)).get("name") == printable(text)
    assert len(printable(text).splitlines()) <= 1
    assert printable(printable(text)) == printable(text)
