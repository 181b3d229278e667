"""The requests that `S3BlobStore` sends to an S3 server, and the results of its deletions."""

import base64
import hashlib
import io
from contextlib import closing

import pytest
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from tests.api.helpers import wait_until
from tests.servers import run_app
from wordgraft.service.config import Config
from wordgraft.service.errors import Unavailable
from wordgraft.service.storage.blobs import s3 as bucket_module
from wordgraft.service.storage.blobs.s3 import S3BlobStore
from wordgraft.service.storage.store import Store


@pytest.fixture
def bucket(s3, tmp_path):
    return S3BlobStore("weights", tmp_path.name, tmp_path)


def record_requests(bucket):
    """A list that receives the operation name and the signed request of each later call."""
    requests = []

    def append_request(request, event_name, **_):
        requests.append((event_name.rpartition(".")[2], request))

    bucket._client.meta.events.register("before-send.s3", append_request)
    return requests


def stub_next_response(bucket, operation, status, body):
    responses = [AWSResponse("", status, {}, HTTPResponse(io.BytesIO(body), preload_content=False))]
    bucket._client.meta.events.register(
        f"before-send.s3.{operation}", lambda **_: responses.pop() if responses else None
    )


def create_files(bucket, *names, size=3):
    for name in names:
        with bucket.create_blob(name) as file:
            file.write(bytes(size))


def start_upload(s3, bucket, name):
    """Create an incomplete multipart upload, as a killed process would."""
    target = {"Bucket": "weights", "Key": bucket._prefix + name}
    upload_id = s3.create_multipart_upload(**target)["UploadId"]
    s3.upload_part(**target, UploadId=upload_id, PartNumber=1, Body=b"private")


def list_upload_names(s3, bucket):
    uploads = s3.list_multipart_uploads(Bucket="weights", Prefix=bucket._prefix).get("Uploads", [])
    return sorted(upload["Key"].removeprefix(bucket._prefix) for upload in uploads)


def test_no_request_has_a_flexible_checksum_header(bucket):
    requests = record_requests(bucket)
    create_files(bucket, "1/small")
    create_files(bucket, "1/large", size=9 << 20)
    bucket.open_blob("1/small").close()
    bucket.delete_directory("1")
    assert {"PutObject", "UploadPart", "GetObject", "DeleteObjects"} <= dict(requests).keys()
    headers = {name.lower() for _, request in requests for name in request.headers}
    assert not [name for name in headers if "checksum" in name or "trailer" in name]


def test_deletes_are_batched_with_content_md5(bucket, monkeypatch):
    monkeypatch.setattr(bucket_module, "_MAX_KEYS_PER_DELETE", 3)
    names = [f"1/{index}" for index in range(5)]
    create_files(bucket, *names, "1/kept")
    requests = record_requests(bucket)
    bucket.delete_blobs([])
    assert not requests
    bucket.delete_blobs(iter([*names, "1/absent"]))
    assert [name for name, _ in requests] == ["ListMultipartUploads", *["DeleteObjects"] * 2]
    for _, request in requests[1:]:
        digest = base64.b64decode(request.headers["Content-MD5"])
        assert digest == hashlib.md5(request.body).digest()
    assert bucket.list_names("1") == ["1/kept"]


def test_delete_is_retried_after_a_transient_error(bucket):
    create_files(bucket, "1/a")
    stub_next_response(bucket, "DeleteObjects", 503, b"<Error><Code>SlowDown</Code></Error>")
    bucket.delete_blobs(["1/a"])
    assert bucket.list_names("1") == []


def test_per_key_error_is_raised_unless_the_key_is_missing(bucket):
    body = b"<DeleteResult><Error><Key>1/a</Key><Code>%s</Code></Error></DeleteResult>"
    stub_next_response(bucket, "DeleteObjects", 200, body % b"NoSuchKey")
    bucket.delete_blobs(["1/a"])
    stub_next_response(bucket, "DeleteObjects", 200, body % b"AccessDenied")
    with pytest.raises(Unavailable) as raised:
        bucket.delete_blobs(["1/a"])
    assert "AccessDenied" in str(raised.value.__cause__)


def test_objects_are_deleted_individually_without_batch_support(bucket):
    create_files(bucket, "1/a", "1/b")
    stub_next_response(bucket, "DeleteObjects", 501, b"<Error><Code>NotImplemented</Code></Error>")
    bucket.delete_directory("1")
    assert bucket.list_names("1") == []


def test_incomplete_uploads_are_listed_and_aborted(s3, bucket, tmp_path):
    other_bucket = S3BlobStore("weights", f"{tmp_path.name}-other", tmp_path)
    start_upload(s3, other_bucket, "1/a")
    create_files(bucket, "1/complete")
    for name in ("1/a", "1/a", "1/ab", "12/c"):
        start_upload(s3, bucket, name)
    assert bucket.list_directories() == ["1", "12"]
    assert bucket.list_names("1") == ["1/a", "1/ab", "1/complete"]
    bucket.delete_blobs(["1/a"])
    assert list_upload_names(s3, bucket) == ["1/ab", "12/c"]
    bucket.delete_directory("1")
    assert list_upload_names(s3, bucket) == ["12/c"]
    assert list_upload_names(s3, other_bucket) == ["1/a"]


def test_sweep_aborts_uploads_of_deleted_models_and_dropped_imports(s3, tmp_path):
    with closing(Store(Config(tmp_path, weights_url="s3://weights/sweep"))) as store:
        for name in ("7/0000000001-0.checkpoint", "imports/3"):
            start_upload(s3, store.blobs, name)
        assert len(list_upload_names(s3, store.blobs)) == 2
    with run_app(tmp_path, weights_url="s3://weights/sweep"):
        wait_until(lambda: list_upload_names(s3, store.blobs) == [])
