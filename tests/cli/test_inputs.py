"""Each variant of an input file yields the same documents, or an error that names the option."""

import bz2
import csv
import gzip
import io
import lzma
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wordgraft.core.errors import InvalidInput
from wordgraft.service.cli.inputs.csv_reader import read_csv
from wordgraft.service.cli.inputs.documents import assign_ids, read_documents
from wordgraft.service.cli.inputs.read_options import ReadOptions
from wordgraft.service.cli.inputs.sources import InputSource, find_sources

TEXTS = ["Otters swim, then rest", "the café; it is shut"]
PLAIN_TEXT = "\n".join(TEXTS) + "\n"
CSV_TEXT = 'n,text\n1,"Otters swim, then rest"\n2,the café; it is shut\n'
JSONL_TEXT = "".join(f'{{"text": "{text}", "url": 1}}\n' for text in TEXTS)


@pytest.fixture
def read_file(tmp_path):
    def write_and_read(name, content, should_assign_ids=False, **options):
        source = InputSource(tmp_path / name)
        source.path.write_bytes(content.encode() if isinstance(content, str) else content)
        documents = read_documents(source, ReadOptions(**options))
        return list(assign_ids(documents, source) if should_assign_ids else documents)

    return write_and_read


ENCODERS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("variant", ENCODERS)
@pytest.mark.parametrize(
    "name, text", {"a.txt": PLAIN_TEXT, "a.CSV.gz": CSV_TEXT, "a.jsonl": JSONL_TEXT}.items()
)
def test_formats_accept_boms_newline_styles_and_compression(read_file, name, text, variant):
    assert read_file(name, ENCODERS[variant](text)) == [{"text": text} for text in TEXTS]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_non_utf8_input_requires_the_encoding_option(read_file, encoding):
    with pytest.raises(InvalidInput, match=r"a\.txt.*--encoding"):
        read_file("a.txt", PLAIN_TEXT.encode(encoding))
    expected = read_file("b.txt", PLAIN_TEXT)
    assert read_file("a.txt", PLAIN_TEXT.encode(encoding), encoding=encoding) == expected


def test_utf16_that_is_valid_utf8_is_rejected(read_file):
    with pytest.raises(InvalidInput, match="NUL.*--encoding"):
        read_file("a.txt", "only ascii".encode("utf-16-le"))
    assert read_file("a.txt", "a stray\0NUL") == [{"text": "a stray NUL"}]


@pytest.mark.parametrize(
    "content, options",
    [
        ('n;text\n1;Otters swim, then rest\n2;"the café; it is shut"\n', {}),
        ("n\tText \n1\tOtters swim, then rest\n2\tthe café; it is shut\t\n", {}),
        ("Sightings, 2024\n\n" + CSV_TEXT + ",\n", {}),
        ("sep=,\n" + CSV_TEXT, {}),
        (CSV_TEXT.replace("\n2", "\nn,text\n2"), {}),
        ("text\n" + PLAIN_TEXT, {}),
        (CSV_TEXT.replace("text", "body"), {"columns": ["Body"]}),
        (CSV_TEXT.partition("\n")[2], {"columns": ["2"], "no_header": True}),
    ],
)
def test_csv_header_and_delimiter_are_detected(read_file, content, options):
    assert read_file("a.csv", content, **options) == [{"text": text} for text in TEXTS]


def test_columns_are_concatenated_and_ids_are_preserved(read_file):
    expected = [{"id": "7", "text": "Otters\nswim"}]
    options = {"columns": ["title", "body"], "id_column": "key", "should_assign_ids": True}
    assert read_file("a.txt", "key\tbody\ttitle\n7\tswim\tOtters\n", **options) == expected
    record = '{"key": "7", "body": "swim", "title": "Otters"}'
    assert read_file("a.jsonl", record, **options) == expected


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.text('ab ,;|\t"\né'), max_size=5), st.sampled_from(",;\t|"))
def test_csv_writer_output_round_trips(texts, delimiter):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    writer.writerows([("n", "text"), *enumerate(texts)])
    file.seek(0)
    expected = [{"text": text.strip()} for text in texts if text.strip()]
    assert list(read_csv(file, ReadOptions())) == expected


def test_json_document_fields_are_preserved(read_file):
    record = '{"id": 3, "tokens": ["A", "b c"], "times": [2, -1], "labels": ["x"], "extra": 0}'
    expected = {"id": 3, "tokens": ["A", "b c"], "times": [2, -1], "labels": ["x"]}
    for name, content in {"a.json": f'{{"documents": [{record}]}}', "a.jsonl": record}.items():
        assert read_file(name, content) == [expected]
    assert read_file("b.json", '["one", ["t"]]') == [{"text": "one"}, {"tokens": ["t"]}]


@pytest.mark.parametrize(
    "split, expected", [("paragraph", ["a\nb", "c"]), ("file", ["a\nb\n \n\nc"])]
)
def test_text_is_split_by_paragraph_or_file(read_file, split, expected):
    documents = read_file("a.txt", "a\nb\n \n\nc\n", split=split)
    assert documents == [{"text": text} for text in expected]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.csv", "n,body\n1,x\n", "--column from 'n', 'body'"),
        ("a.csv", "n,text\n1,a\n2,b, c\n", "Line 3 has 3 cells.*--delimiter"),
        ("a.tsv", 'n\ttext\n1\t"open\n2\tb\n', "Line 2.*--no-quotes"),
        ("a.csv", "text,text\na,b\n", "2 columns"),
        ("a.jsonl", '"ok"\n\n{"text": \n', "Line 3.*--format json"),
        ("a.jsonl", '{"body": "x"}', "Line 1.*--column from 'body'"),
        ("a.jsonl", '{"tokens": ["a"], "times": [1, 2]}', "Line 1.*one time for each"),
        ("a.jsonl", "[" * 100_000, "Line 1"),
        ("a.jsonl", '{"text": "a", "date": "1/2/2024"}', "Line 1.*not a date.*--column"),
        ("a.json", JSONL_TEXT, "--format jsonl"),
        ("a.txt", JSONL_TEXT, "--format jsonl"),
        ("a.txt.gz", gzip.compress(PLAIN_TEXT.encode(), mtime=0)[:-9], "truncated"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_parse_errors_name_the_location_and_the_option(read_file, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        read_file(name, content)


def test_assigned_ids_are_unique_and_deterministic(read_file):
    def read_ids(name, content):
        return [document["id"] for document in read_file(name, content, should_assign_ids=True)]

    original_ids = read_ids("a.txt", "same\nsame\n")
    assert len(set(original_ids)) == 2
    assert read_ids("a.txt", "same\r\n\r\nsame\r\nmore\r\n")[:2] == original_ids
    assert not set(original_ids) & set(read_ids("b.txt", "same\nsame\n"))
    assert not set(original_ids) & set(read_ids("a.txt", "other\nsame\n"))


def test_directory_search_skips_hidden_files_symlinks_and_duplicates(tmp_path):
    for name in "b.txt", "a/c.jsonl.gz", "logo.png", ".git/config", "run.log":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    sources, skipped = find_sources([tmp_path, tmp_path / "b.txt", Path("-")], None)
    expected_paths = [tmp_path / "a/c.jsonl.gz", tmp_path / "b.txt", None]
    assert [source.path for source in sources] == expected_paths
    assert [file.name for file in skipped] == ["logo.png", "run.log"]
    assert [source.path.name for source in find_sources([tmp_path], "*.log")[0]] == ["run.log"]
