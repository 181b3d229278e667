"""A full disk, a database outage, and SIGTERM."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    post_documents,
    read_error,
    read_json,
    request_word,
    send_body,
    wait_until,
)
from tests.scheduling.helpers import generate_texts, get_model, get_word_count, wait_until_idle
from tests.shared_data import skip_unless

# The server mounts a small tmpfs in its own namespace.
_SMALL_DISK = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
_MOUNT = 'mount -t tmpfs -o size=64m tmpfs "$0" && exec "$@"'


def fill_disk(path, free_bytes):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    os.truncate(path, path.stat().st_size - free_bytes)


def start_on_small_disk(make_server, tmp_path, database_url=None):
    """Return a client of a server on a 64 MB disk, and the path of a file on that disk."""
    data = tmp_path / "data"
    data.mkdir()
    prefix = [*_SMALL_DISK, _MOUNT, str(data)]
    mounts = shutil.which("unshare") and subprocess.run([*prefix, "true"]).returncode == 0
    skip_unless(mounts, "needs Linux user namespaces, to mount a small disk")
    server = make_server(prefix=prefix, database_url=database_url)
    return server.client, Path(f"/proc/{server.process.pid}/root{data}/filler")


def test_purge_waits_for_space_and_deleting_a_model_frees_a_full_disk(make_server, tmp_path):
    api, filler = start_on_small_disk(make_server, tmp_path)
    create_model(api)
    post_documents(api, "heron", {"id": "a", "text": "zanzibar"})
    read_json(api.put("/models/large", json={"vector_size": 8, "epochs": 1}), 201)
    lines = ["elm oak" + "." * 1000] * 15_000
    assert_succeeded(api.post("/models/large/documents?wait=true", json={"documents": lines}))
    fill_disk(filler, free_bytes=8 << 20)

    purge = read_json(api.delete(f"{MODEL_PATH}/documents?id=a&purge=true&wait=true"), 202)
    assert purge["error"]["code"] == "disk_full" and "bytes of free" in purge["error"]["message"]
    assert shutil.disk_usage(filler.parent).free > 6 << 20
    post_documents(api, "heron")

    fill_disk(filler, free_bytes=0)
    api.delete("/models/large").raise_for_status()
    wait_until(lambda: read_json(api.get(f"/tasks/{purge['id']}"))["status"] == "succeeded")
    assert shutil.disk_usage(filler.parent).free > 8 << 20
    post_documents(api, "heron")
    assert get_word_count(api, "heron") == 3


def test_service_reports_full_disk_and_recovers(make_server, tmp_path, database_url):
    api, filler = start_on_small_disk(make_server, tmp_path, database_url)
    create_model(api, vector_size=400)
    post_documents(api, *generate_texts(0, 300), "heron")

    # First enough space for the post but not its weights, and then no space.
    fill_disk(filler, free_bytes=200_000)
    blocked = read_json(send_body(api, "\n".join([*generate_texts(1, 100), "heron"])), 202)
    assert (
        blocked["error"]["code"] == "disk_full" and "Free some space" in blocked["error"]["message"]
    )
    fill_disk(filler, free_bytes=0)
    accepted = 0
    for _ in range(20):
        reply = send_body(api, "heron " + "w1 " * 10_000, wait=False)
        accepted += reply.status_code == 202
        if reply.status_code != 202:
            read_error(reply, 507, "disk_full")
    assert accepted == 20 if database_url else accepted < 20
    assert (get_word_count(api, "heron"), read_json(request_word(api, "heron"))["version"]) == (
        1,
        1,
    )

    filler.unlink()
    wait_until_idle(api)
    assert read_json(api.get(f"/tasks/{blocked['id']}"))["error"] is None
    assert get_word_count(api, "heron") == 2 + accepted


def test_service_recovers_from_database_outage(make_api, postgres):
    api = make_api(database_url=postgres.create_database())
    create_model(api)
    post_documents(api, "heron w1")
    for _ in range(20):
        read_json(send_body(api, "heron w1", wait=False), 202)
    postgres.stop()
    try:
        assert "database" in read_error(send_body(api, "heron w1"), 503, "unavailable")
        read_error(api.get("/tasks"), 503, "unavailable")
        assert get_word_count(api, "heron") >= 1
        assert api.get("/ready").status_code == 200
    finally:
        postgres.start()
    wait_until_idle(api)
    post_documents(api, "heron w1")
    assert get_word_count(api, "heron") == get_model(api)["documents"] == 22


def test_sigterm_during_first_training_exits_cleanly_and_keeps_the_task(fork_server, database_url):
    server = fork_server(database_url=database_url)
    api = server.client
    create_model(api, epochs=1000, sample=0.0, vector_size=300)
    task = read_json(send_body(api, "\n".join(generate_texts(0, 20_000)), wait=False), 202)
    for _ in range(2):
        wait_until(lambda: read_json(api.get(f"/tasks/{task['id']}"))["progress"] > 0, timeout=300)
        assert server.stop(timeout=10) == 0
        assert "Traceback" not in server.read_log()
        server.start()
    assert read_json(api.get(f"/tasks/{task['id']}"))["documents"] == 20_000
    assert read_json(api.get(MODEL_PATH))["version"] == 0
