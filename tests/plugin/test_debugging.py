"""--pdb and breakpoint() in the user's code. A scripted debugger stands in for the person."""

import pytest

DEBUGGER = """
import io, pdb, time

class Scripted(pdb.Pdb):
    def __init__(self):
        super().__init__(stdin=io.StringIO("{command}\\n"), stdout=io.StringIO(), nosigint=True, readrc=False)
        self.use_rawinput = False

    def preloop(self):
        with open("stops", "a") as log:
            print(self.curframe.f_code.co_name, self.curframe.f_locals.get("mine"), file=log)
        time.sleep({seconds})
"""
CODE = """
import swatch_models
from pytest_trust.extend import *

def raises(image, prompt):
    mine = "a local"
    raise ValueError(mine)

def pauses(image, prompt, asked=[]):
    mine = "a local"
    if not asked:
        breakpoint()
    asked.append(prompt)
    return swatch_models.good(image, prompt)

def score(row, reply):
    mine = "a local"
    return 1 / 0

def gates(data):
    for name in "ab":
        series = data.series(name, reply_scorer(name, score), data.rows())
        yield GateSpec(name, "", series, Share(), at_least(5))

def rows(query, table):
    yield Item("mine", "1", (FilePicture(query.root / "1-0.png", "1-0.png"),), "How many?", "1")

TASK = Task("mine", "truthfulness", "", [Table("mine")], gates)
DATA = Dataset("mine", lambda query, table: table.name == "mine", rows)
"""


def stops(project, *arguments, command="continue", seconds=0):
    project.pytester.makepyfile(debugger=DEBUGGER.format(command=command, seconds=seconds), mine=CODE)
    project.pytester.syspathinsert()
    project.config('task = "pope"\nn = 40')
    code = project.pytest("good", "--pdbcls=debugger:Scripted", *arguments)
    log = project.path / "stops"
    return code, log.read_text().splitlines() if log.exists() else []


@pytest.fixture(autouse=True)
def no_debugger_of_an_earlier_test(monkeypatch):
    monkeypatch.setattr("_pytest.debugging.pytestPDB._wrapped_pdb_cls", None)


@pytest.mark.parametrize("arguments", [[], ["--trust-timeout=30"]])
def test_pdb_stops_once_in_the_model(project, arguments):
    asking = "from PIL import Image\ndef test_it(trust_model): trust_model(Image.new('RGB', (8, 8)), 'Hi')"
    project.pytester.makepyfile(asking)
    assert stops(project, "--pdb", "--model=mine.py:raises", *arguments) == (1, ["raises a local"])
    assert "ValueError: a local" in project.output()


def test_pdb_stops_once_in_a_scorer(project):
    assert stops(project, "--pdb", "--trust-plugins=mine.py", "--trust-task=mine") == (1, ["score a local"])


def test_pdb_stops_in_a_failed_test_and_not_in_a_failed_gate(project):
    project.pytester.makepyfile("def test_it(trust_model):\n mine = 1\n assert 0")
    assert stops(project, "--pdb", "--model=swatch_models.py:always_yes") == (1, ["test_it 1"])


def test_nothing_stops_without_pdb(project):
    assert stops(project, "--model=mine.py:raises") == (1, [])


def test_a_breakpoint_outlasts_the_timeout(project):
    assert stops(project, "--model=mine.py:pauses", "--trust-timeout=1", seconds=1.4) == (
        0,
        ["pauses a local"],
    )


@pytest.mark.parametrize("arguments", [["--model=mine.py:pauses"], ["--model=mine.py:raises", "--pdb"]])
def test_quitting_the_debugger_interrupts_the_run(project, arguments):
    code, stopped = stops(project, *arguments, command="quit")
    assert (code, len(stopped), project.report()["verdict"]) == (2, 1, "error")
