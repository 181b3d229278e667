"""A temporary S3 server: SeaweedFS, on the loopback interface."""

import shutil
import subprocess
import tempfile
from contextlib import suppress

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from benchmarks.server_process import find_free_port
from tests.api.helpers import wait_until
from tests.shared_data import skip_unless

_KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}


@pytest.fixture(scope="module")
def s3():
    """A client of a server with the bucket "weights". The AWS variables point only to it."""
    weed = shutil.which("weed")
    skip_unless(weed, "needs SeaweedFS's `weed` on PATH")
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": find_free_port() for part in parts for kind in ("", ".grpc")}
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        variables = _KEYS | {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": f"{directory}/none",
            "AWS_SHARED_CREDENTIALS_FILE": f"{directory}/none",
            "no_proxy": "127.0.0.1",
        }
        for name, value in variables.items():
            patch.setenv(name, value)
        options = ports | {
            "dir": directory,
            "ip": "127.0.0.1",
            "s3": "true",
            "s3.port.iceberg": 0,
            "s3.localSocket": f"{directory}/s3.sock",
            "filer.localSocket": f"{directory}/filer.sock",
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
        }
        command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        with subprocess.Popen(
            command, cwd=directory, env=_KEYS, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as server:
            try:
                client = boto3.Session().client("s3", config=Config(retries={"max_attempts": 0}))
                wait_until(lambda: _is_reachable(client, server))
                yield client
            finally:
                server.kill()


def _is_reachable(client, server):
    assert server.poll() is None, "SeaweedFS has stopped"
    with suppress(BotoCoreError, ClientError):
        if not client.list_buckets()["Buckets"]:
            client.create_bucket(Bucket="weights")
        return client.put_object(Bucket="weights", Key="probe", Body=b"x" * 10_000)
