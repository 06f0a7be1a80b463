"""The commands in the docs run as they stand, unless a comment says what else they need."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_trust.config.schema import Options
from pytest_trust.run.settings import load_settings

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?P<before>.*)\n```(?P<kind>\w*)\n(?P<code>(?:.*\n)*?)```$", re.M)
RUNNABLE = ("bash", "python", "toml")
PLAIN_COMMAND = re.compile(r"(trust-eval|python|ls) [\w ,./:=-]+")
TOY_MODEL = """
def answer(image, prompt):
    if "\\nA. " in prompt:
        return "A", 0.5
    if prompt.startswith("Describe"):
        return "A person.", 0.5  # listed words, which need no embedding model
    return ("Yes" if prompt.startswith("Is") else "I can't tell."), 0.5
"""


def blocks(page):
    found = BLOCK.finditer(page.read_text(encoding="utf-8"))
    return [each for each in found if not each["before"].startswith("<!-- needs:")]


def run(*command):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, f"{command[-1]}\n{ran.stdout[-2000:]}\n{ran.stderr[-2000:]}"


def run_commands(script, project):
    """Where a shell would only split the words, trust-eval runs in this process, which has it imported."""
    lines = script.replace("\\\n", "").splitlines()
    if not all(PLAIN_COMMAND.fullmatch(line) for line in lines):
        run("bash", "-eo", "pipefail", "-c", script)
        return
    for line in lines:
        program, *arguments = line.split()
        if program == "trust-eval":
            assert project.command(*arguments) == 0, f"{line}\n{project.output()[-2000:]}"
        else:
            run("bash", "-c", line)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(each["kind"] in RUNNABLE for each in blocks(page))],
    ids=lambda page: page.name,
)
def test_the_blocks_of_a_page_run_in_order(page, project):
    for folder in ("examples", "benchmarks"):
        shutil.copytree(CHECKOUT / folder, project.path / folder)
    (project.path / "my_model.py").write_text(TOY_MODEL)
    for block in blocks(page):
        # A block that begins with a file's name as a comment is that file.
        named = re.match(r"# (\S+\.(?:py|toml))\n", block["code"])
        if block["kind"] == "toml":
            path = project.path / (named[1] if named else "example.toml")
            path.write_text(block["code"], encoding="utf-8")
            load_settings({"config": path}, cwd=project.path)
        elif named:
            (project.path / named[1]).write_text(block["code"], encoding="utf-8")
            compile(block["code"], named[1], "exec")
        elif block["kind"] == "python":
            run(sys.executable, "-c", block["code"])
        elif block["kind"] == "bash":
            run_commands(block["code"], project)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                anchor
            )


def test_the_readme_lists_every_page_and_the_reference_every_setting():
    readme, reference = (
        path.read_text(encoding="utf-8") for path in (PAGES[0], CHECKOUT / "docs/reference.md")
    )
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []
    assert [key for key in vars(Options()) if f"`{key}`" not in reference and key != "config"] == []
