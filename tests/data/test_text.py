import pytest

from pytest_trust import textfiles as text
from pytest_trust.errors import DataError
from pytest_trust.textfiles import read_text

WORDS = "café, Größe, Zoë’s “niño” – 5 €, ação, ÉTÉ\nsecond line\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_usual_encoding_gives_the_same_text(tmp_path, encoding, ending):
    (tmp_path / "a").write_bytes(WORDS.replace("\n", ending).encode(encoding))
    assert read_text(tmp_path / "a") == WORDS


@pytest.mark.parametrize(
    "content",
    [
        "ok\nэто кошка".encode("cp1251"),
        "ok\n这是一只猫".encode("gbk"),
        "ok\nこれは猫です".encode("shift_jis"),
        "ok\ncafé".encode("mac_roman"),
        "ok\ncafé".encode("cp850"),
        "ok\nmały".encode("cp1250"),
        "ok\ncafé".encode() + "\ncafé".encode("cp1252"),
    ],
)
def test_other_encodings_are_refused_and_not_garbled(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(DataError, match=r"line 2: .* Save it as UTF-8"):
        read_text(tmp_path / "a")


@pytest.mark.parametrize(
    ("words", "encoding"),
    [("a.jpg,Q?,a\u200bb\xa0\n", "utf-8"), ("ÀÉÎÕÜ àéîõü\n", "utf-8"), ("a.jpg,Q?,São Paulo\n", "cp1252")],
)
def test_a_short_file_is_not_taken_for_another_encoding(tmp_path, words, encoding):
    (tmp_path / "a").write_bytes(words.encode(encoding))
    assert read_text(tmp_path / "a") == words


def test_a_file_that_changes_encoding_after_its_mark_is_refused(tmp_path):
    (tmp_path / "a").write_bytes("a".encode("utf-8-sig") + "é".encode("cp1252"))
    with pytest.raises(DataError, match="goes on as something else"):
        read_text(tmp_path / "a")


def test_missing_binary_and_oversized_files_are_named(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="no such file"):
        read_text(tmp_path / "a")
    with pytest.raises(DataError, match="is a folder"):
        read_text(tmp_path)
    (tmp_path / "a").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    with pytest.raises(DataError, match="not a text file"):
        read_text(tmp_path / "a")
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 10)
    with pytest.raises(DataError, match="over the limit of 10 bytes"):
        read_text(tmp_path / "a")
