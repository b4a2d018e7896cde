"""Inputs that could exhaust a machine, or that some systems cannot open twice."""

import gzip
import io
import os
import zipfile

import pytest

import oddlot
from oddlot._replay.reading import sources


def unpacking_to(mebibytes, start, end=b""):
    return gzip.compress(start) + gzip.compress(b" " * (1 << 20)) * mebibytes + gzip.compress(end)


def test_a_small_archive_of_a_huge_document_is_refused(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(unpacking_to(3000, b'[\n{"a": 1},\n', b'{"a": 2}]'))
    with pytest.raises(oddlot.OddlotError, match=r"more than 512 MiB.*JSON Lines"):
        oddlot.read(tmp_path / "a.json.gz")


def test_so_are_packed_parquet_and_workbooks(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_WHOLE_BYTES", 1 << 20)
    monkeypatch.setattr(sources, "MOST_WORKBOOK_BYTES", 1 << 20)
    (tmp_path / "a.parquet.gz").write_bytes(unpacking_to(2, b"PAR1"))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("[Content_Types].xml", " " * (2 << 20))
    for path in tmp_path.iterdir():
        with pytest.raises(oddlot.OddlotError, match="more than 1 MiB"):
            oddlot.read(path)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="It asks Linux which files are open.")
def test_the_copy_of_standard_input_is_closed_before_it_is_read_and_goes_with_its_source(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a\n1\n")))
    [source] = sources.find_sources("-")
    copy = source.origin
    assert str(copy) not in [os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")]
    assert copy.read_bytes() == b"a\n1\n"
    del source
    assert not copy.parent.exists()
