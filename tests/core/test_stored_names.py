"""Report fields, metadata keys, array names and settings keep the spelling of released data."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from wordgraft.core import Report, Settings
from wordgraft.core.state import array_names
from wordgraft.core.state.delta import StateDelta
from wordgraft.core.state.metadata import Metadata

RELEASES = sorted((Path(__file__).parents[1] / "durability" / "stored").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def data_directory(request, tmp_path):
    shutil.unpack_archive(request.param / "data.zip", tmp_path)
    return tmp_path


def read_checkpoints(data_directory):
    checkpoints = [path.read_bytes() for path in data_directory.rglob("*.checkpoint")]
    assert checkpoints
    return checkpoints


def test_stored_reports_round_trip_without_losing_a_field(data_directory):
    with closing(sqlite3.connect(data_directory / "wordgraft.db")) as connection:
        reports = [
            json.loads(text) for (text,) in connection.execute("SELECT report FROM versions")
        ]
    assert reports
    # The stored models may be too small to have drifted words.
    reports.append(reports[0] | {"drifted_words": [{"word": "heron", "distance": 0.5}]})
    for stored in reports:
        encoded = msgspec.to_builtins(msgspec.convert(stored, Report))
        assert {key: encoded.get(key, "missing") for key in stored} == stored


def test_stored_metadata_and_settings_round_trip_without_losing_a_key(data_directory):
    for data in read_checkpoints(data_directory):
        stored = json.loads(data[16 : 16 + int.from_bytes(data[12:16], "little")])[0]
        encoded = json.loads(msgspec.json.encode(StateDelta.read(data).metadata))
        assert stored.items() <= encoded.items()
        assert stored["settings"].items() <= Settings(**stored["settings"]).model_dump().items()


def test_stored_array_names_are_declared(data_directory):
    declared = {value for name, value in vars(array_names).items() if name.isupper()}
    for data in read_checkpoints(data_directory):
        assert StateDelta.read(data).arrays.keys() <= declared


def test_missing_formative_key_defaults_to_next_key():
    assert Metadata.from_stored({"next_key": 7}).formative_key == 7
    assert Metadata.from_stored({"next_key": 7, "unlearning.formative_key": 0}).formative_key == 0


def test_metadata_copy_does_not_share_log_digests():
    metadata = Metadata()
    snapshot = metadata.copy()
    metadata.token_log.length = metadata.time_log.length = metadata.document_log.length = 1
    assert snapshot == Metadata()
