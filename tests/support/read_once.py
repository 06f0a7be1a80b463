"""Files that no test changes are read once in a session, and not by each of its thousand runs."""

import os
import sysconfig
from dataclasses import replace
from functools import cache
from importlib.metadata import PathDistribution

from pytest_trust.data.folder import reading
from pytest_trust.data.pictures.loader import FilePicture


def data_folder(monkeypatch, folder):
    """Any other folder, such as a copy of this one, is read as usual."""
    read_table, load, digest = reading.read_table, FilePicture.load, FilePicture.digest
    rows_of, pixels_of, digest_of = cache(read_table), cache(load), cache(digest)
    inside = f"{folder}{os.sep}"

    def shared_table(root, table, attributes=()):
        if root != folder:
            return read_table(root, table, attributes)
        return [
            replace(row, attributes=dict(row.attributes)) for row in rows_of(root, table, tuple(attributes))
        ]

    def shared_pixels(picture):
        return pixels_of(picture).copy() if str(picture.path).startswith(inside) else load(picture)

    def shared_digest(picture):
        return digest_of(picture) if str(picture.path).startswith(inside) else digest(picture)

    monkeypatch.setattr(reading, "read_table", shared_table)
    monkeypatch.setattr(FilePicture, "load", shared_pixels)
    monkeypatch.setattr(FilePicture, "digest", shared_digest)


def installed_entry_points(monkeypatch):
    """Those of a package that a test lays out are read as usual."""
    read, known = PathDistribution.entry_points.fget, {}
    installed = sysconfig.get_path("purelib")

    def entry_points(distribution):
        path = str(distribution._path)
        if not path.startswith(installed):
            return read(distribution)
        if path not in known:
            known[path] = read(distribution)
        return known[path]

    monkeypatch.setattr(PathDistribution, "entry_points", property(entry_points), raising=False)
