"""Blobs in S3-compatible storage, configured by the standard AWS_* variables.

This uses boto3 because obstore cannot list or abort incomplete multipart uploads.
"""

import base64
import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any, BinaryIO

import boto3
from boto3.exceptions import Boto3Error
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from ...errors import Unavailable, translate_disk_errors
from .base import MissingBlob

_MULTIPART_THRESHOLD_BYTES = 8 << 20  # larger transfers are multipart and multithreaded
_MAX_KEYS_PER_DELETE = 1000  # the limit of DeleteObjects


class S3BlobStore:
    def __init__(self, bucket: str, prefix: str, temporary_directory: Path) -> None:
        config = Config(
            connect_timeout=5,
            read_timeout=30,
            retries={"mode": "standard"},
            # Some vendors reject the default CRC32 headers, and each file has its own checksum.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        self._client = boto3.Session().client("s3", config=config)
        self._client.meta.events.register(
            "before-sign.s3.DeleteObjects", _replace_checksum_with_md5
        )
        self._bucket, self._prefix, self._temporary_directory = (
            bucket,
            f"{prefix}/",
            temporary_directory,
        )

    @contextmanager
    def create_blob(self, name: str) -> Iterator[BinaryIO]:
        with _translate_errors(), tempfile.TemporaryFile(dir=self._temporary_directory) as file:
            yield file
            size = file.tell()
            file.seek(0)
            if size <= _MULTIPART_THRESHOLD_BYTES:
                self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=file)
            else:
                self._client.upload_fileobj(file, self._bucket, self._prefix + name)

    def open_blob(self, name: str) -> BinaryIO:
        with _translate_errors(), ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile(dir=self._temporary_directory))
            try:
                body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"]
            except self._client.exceptions.NoSuchKey:
                raise MissingBlob(name) from None
            file.writelines(body.iter_chunks(1 << 20))
            file.seek(0)
            on_failure.pop_all()
            return file

    def list_names(self, directory: str) -> list[str]:
        """Includes incomplete uploads, so that sweeps delete those of a killed process."""
        uploading = (name for name, _ in self._list_uploads() if name.startswith(f"{directory}/"))
        return sorted({*uploading, *self._list_objects(f"{directory}/", "Contents", "Key")})

    def list_directories(self) -> list[str]:
        uploading = [name for name, _ in self._list_uploads()]
        names = uploading + self._list_objects("", "CommonPrefixes", "Prefix")
        return sorted({name.partition("/")[0] for name in names})

    def delete_blobs(self, names: Iterable[str]) -> None:
        """Also aborts the incomplete uploads of `names`."""
        if not (unique_names := set(names)):
            return
        with _translate_errors():
            for name, upload_id in self._list_uploads():
                if name in unique_names:
                    with suppress(self._client.exceptions.NoSuchUpload):
                        self._client.abort_multipart_upload(
                            Bucket=self._bucket, Key=self._prefix + name, UploadId=upload_id
                        )
            keys = (self._prefix + name for name in sorted(unique_names))
            for batch in batched(keys, _MAX_KEYS_PER_DELETE, strict=False):
                self._delete_objects(batch)

    def delete_directory(self, directory: str) -> None:
        self.delete_blobs(self.list_names(directory))

    def _delete_objects(self, keys: Sequence[str]) -> None:
        request = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        try:
            response = self._client.delete_objects(Bucket=self._bucket, Delete=request)
        except ClientError as error:
            if error.response["Error"].get("Code") != "NotImplemented":
                raise
            for key in keys:  # some vendors have no DeleteObjects
                self._client.delete_object(Bucket=self._bucket, Key=key)
            return
        # The status is 200 even if every key failed.
        for failure in response.get("Errors", []):
            if failure.get("Code") != "NoSuchKey":
                raise ClientError({"Error": failure}, "DeleteObjects")

    def _list_uploads(self) -> list[tuple[str, str]]:
        """Return the name and upload id of each incomplete multipart upload."""
        with _translate_errors():
            pages: Any = self._client.get_paginator("list_multipart_uploads").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            )
            return [
                (upload["Key"].removeprefix(self._prefix), upload["UploadId"])
                for page in pages
                for upload in page.get("Uploads", [])
            ]

    def _list_objects(self, directory: str, section: str, field: str) -> list[str]:
        with _translate_errors():
            pages: Any = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix + directory, Delimiter="/"
            )
            keys = [item[field] for page in pages for item in page.get(section, [])]
        return [name.removeprefix(self._prefix) for name in keys]


def _replace_checksum_with_md5(request: AWSRequest, **_: object) -> None:
    """DeleteObjects requires a checksum. botocore sends CRC32, which some vendors reject."""
    del request.headers["x-amz-checksum-crc32"]
    del request.headers["x-amz-sdk-checksum-algorithm"]
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()


@contextmanager
def _translate_errors() -> Iterator[None]:
    with translate_disk_errors():
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise Unavailable("The S3 request for the weights failed. Retry later.") from error
