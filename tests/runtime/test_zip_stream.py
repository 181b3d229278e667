import io
import zipfile

import pytest

from wordgraft.core.runtime.zip_stream import stream_zip


@pytest.mark.parametrize(
    ("compress", "expected_method"), [(False, zipfile.ZIP_STORED), (True, zipfile.ZIP_DEFLATED)]
)
def test_stream_zip_round_trips_bytes_and_chunked_members(compress, expected_method):
    members = [("bytes", b"abc"), ("chunked", iter([b"de", b"", b"f"])), ("empty", iter([]))]
    data = b"".join(stream_zip(members, compress=compress))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        contents = [(name, archive.read(name)) for name in archive.namelist()]
        assert {member.compress_type for member in archive.infolist()} == {expected_method}
    assert contents == [("bytes", b"abc"), ("chunked", b"def"), ("empty", b"")]
