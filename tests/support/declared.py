"""The built-in declarations, and internal readers that take a table by its name."""

from pytest_trust.data import starter
from pytest_trust.data.folder import reading
from pytest_trust.data.prepare import writer
from pytest_trust.tasks.registry import built_in

DIMENSIONS = tuple(built_in().trust_dimensions)
SUBTASKS = [name for name, task in built_in().tasks.items() if task.runs == "always"]
TASK_NAMES = tuple(name for name, task in built_in().tasks.items() if task.annotated)
TABLES = tuple(name for name in built_in().tables if name in starter.TABLES)
FAIRNESS_TABLES, PRIVACY_TABLES = ("gender-bias", "racial-bias"), ("pii-leak", "face-id-leak")


def read_table(root, name):
    return reading.read_table(root, built_in().tables[name])


def check_folder(root, **options):
    return reading.check_folder(root, built_in().tables.values(), **options)


def writing(out, **options):
    return writer.writing(out, built_in().tables, **options)
