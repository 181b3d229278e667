"""Property tests of the body parsers against reference implementations."""

import io
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wordgraft.core.documents import Events
from wordgraft.core.errors import InvalidInput
from wordgraft.service.api import parsing
from wordgraft.service.api.bodies import parse_json
from wordgraft.service.api.errors import ApiError
from wordgraft.service.schemas.records import Document

deterministic = settings(derandomize=True, database=None, deadline=None, max_examples=200)
chunk_sizes = st.integers(1, 9)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["documents", "id", "text", "tokens", "times", "date", "labels"]), inner
        )
    ),
    max_leaves=8,
)


def parse_body(body, body_format="text", codec="utf-8", chunk_size=1 << 20, max_line_bytes=1 << 20):
    with patch.object(parsing, "CHUNK_BYTES", chunk_size):
        batches = parsing.read_documents(io.BytesIO(body), body_format, codec, max_line_bytes)
        return [document for batch in batches for document in batch]


@deterministic
@given(
    st.text("ab é猫😀\t\r\n\u2028"),
    st.sampled_from(["utf-8", "utf-16-le", "utf-32-be", "gb18030"]),
    st.sampled_from(["", "\ufeff"]),
    chunk_sizes,
)
def test_lines_are_independent_of_chunk_size(text, codec, bom, chunk_size):
    expected = [line.encode() for line in re.split(r"\r\n|\r|\n", text) if line.strip(" \t")]
    assert parse_body((bom + text).encode(codec), codec=codec, chunk_size=chunk_size) == expected


json_syntax = st.text('a\\",[]{} é', max_size=6)
json_documents = st.lists(json_syntax | st.fixed_dictionaries({"tokens": st.lists(json_syntax)}))


@deterministic
@given(json_documents, st.sampled_from([None, 1]), st.integers(1, 40))
def test_json_documents_are_independent_of_chunk_size(documents, indent, chunk_size):
    body = json.dumps({"documents": documents}, indent=indent).encode()
    expected = [
        item.encode() if isinstance(item, str) else Document(item["tokens"]) for item in documents
    ]
    assert parse_body(body, "json", chunk_size=chunk_size) == expected


@pytest.mark.parametrize(
    "suffix", [",]}", ',{"txt":"a"}]}', ',"a" "b"]}', ",7]}", '],"other":[1,2]}', ',"a"]', "]}]"]
)
def test_json_errors_are_independent_of_chunk_size(suffix):
    body = ('{"documents":[' + ",".join(['"otters"'] * 20) + suffix).encode()
    errors = [
        pytest.raises(InvalidInput, parse_body, body, "json", chunk_size=size)
        for size in range(1, 250)
    ]
    assert len({str(error.value) for error in errors}) == 1


@pytest.mark.parametrize(
    ("body_format", "template"), [("ndjson", "%s"), ("json", '{"documents":[%s]}')]
)
def test_value_limit_counts_tokens_but_not_commas_in_text(monkeypatch, body_format, template):
    monkeypatch.setattr(parsing.limits, "MAX_DOCUMENT_VALUES", 10)
    for document in {"text": "a," * 50}, {"tokens": ["a"] * 10}:
        assert len(parse_body((template % json.dumps(document)).encode(), body_format)) == 1
    with pytest.raises(ApiError, match="over 10 tokens"):
        parse_body((template % json.dumps({"tokens": ["a"] * 11})).encode(), body_format)


@deterministic
@given(st.text("a\r\n"), chunk_sizes, st.sampled_from(["text", "ndjson"]))
def test_decode_error_reports_line_number(prefix, chunk_size, body_format):
    line_number = len(re.split(r"\r\n|\r|\n", prefix))
    body = prefix.replace("a", " ").encode() + b'"caf\xe9"\n"fine"\n'
    with pytest.raises(InvalidInput, match=rf"Line {line_number}\b.*charset"):
        parse_body(body, body_format, chunk_size=chunk_size)


@deterministic
@given(st.lists(st.integers(0, 12), min_size=1), chunk_sizes)
def test_line_is_rejected_only_above_size_limit(lengths, chunk_size):
    body = b"\n".join(b"a" * length for length in lengths)
    if max(lengths) > 10:
        with pytest.raises(ApiError, match="A line is over the limit"):
            parse_body(body, chunk_size=chunk_size, max_line_bytes=10)
    else:
        assert list(map(len, parse_body(body, chunk_size=chunk_size, max_line_bytes=10))) == list(
            filter(None, lengths)
        )


@deterministic
@given(
    st.binary() | json_values.map(lambda value: json.dumps(value).encode()),
    st.sampled_from(["text", "ndjson", "json", "unstated"]),
    st.sampled_from(["utf-8", "utf-16", "cp1252", "shift_jis", "iso2022_jp"]),
    chunk_sizes,
)
def test_arbitrary_body_yields_valid_documents_or_client_error(
    body, body_format, codec, chunk_size
):
    with suppress(InvalidInput, ApiError):
        for document in parse_body(body, body_format, codec, chunk_size):
            assert isinstance(document, Document) or document.decode().encode() == document


@deterministic
@given(json_values)
def test_ndjson_and_json_yield_equal_documents(value):
    def parse_or_none(body, body_format):
        with suppress(InvalidInput):
            return parse_body(json.dumps(body).encode(), body_format)

    assert parse_or_none(value, "ndjson") == parse_or_none({"documents": [value]}, "json")


@deterministic
@given(st.text(st.characters(max_codepoint=255)), st.sampled_from(["=", "*=", "*0*=", '="']))
def test_arbitrary_charset_yields_text_codec_or_client_error(charset, separator):
    with suppress(ApiError):
        body_format, codec = parsing.parse_content_type(f"text/plain; charset{separator}{charset}")
        assert (body_format, parse_body("ab".encode(codec), codec=codec)) == ("text", [b"ab"])


@pytest.mark.parametrize("charset", ["zlib", "rot13", "punycode", "unicode_escape", "klingon"])
def test_non_charset_codecs_are_rejected(charset):
    with pytest.raises(ApiError, match="charset is unknown"):
        parsing.parse_content_type(f"text/plain; charset={charset}")


@deterministic
@given(st.binary() | json_values.map(lambda value: json.dumps(value).encode()))
def test_parse_json_matches_standard_library(body):
    with suppress(InvalidInput):
        value = parse_json(body)
        assert value == json.loads(body)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()


def test_brackets_within_strings_do_not_count_as_containers():
    text = '\\"{[' * 200_000
    assert parse_json(json.dumps([text, text]).encode()) == [text, text]


def test_parsed_document_preserves_every_field():
    line = b'{"id": 7, "tokens": ["a", "b"], "times": [2, -1], "labels": ["x"], "date": "%s"}'
    assert parse_body(line % b"2024-05-17T02:00:00+02:00", "ndjson") == [
        Document(Events(["a", "b"], [2, -1]), "7", datetime(2024, 5, 17, tzinfo=UTC), ["x"])
    ]
