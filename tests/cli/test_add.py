import gzip
import io
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from tests.topics import generate_topic_lines
from wordgraft.service.api import limits

COMMAND = [sys.executable, "-m", "wordgraft.service.cli"]


def get_word_count(run_cli, word):
    return run_cli("word", word, "--json").json["count"]


def test_files_directories_and_stdin_are_posted_as_one_task(run_cli, monkeypatch):
    Path("notes").mkdir()
    Path("notes/a.jsonl.gz").write_bytes(gzip.compress(b'{"text": "fern moss"}\n'))
    Path("notes/logo.png").write_bytes(b"\x89PNG\0")
    Path("b.csv").write_text("n;text\n1;fern, reed\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"fern\nfern\n")))
    run_cli("create", "--min-count", 1)
    result = run_cli("add", "notes", "--label", "plants", "b.csv", "-")
    assert "3 words from 4 documents" in result.stdout
    assert "Skipped 1 file" in result.stderr
    assert get_word_count(run_cli, "fern") == 4
    documents = run_cli("documents", "--label", "plants", "--json").json["results"]
    assert len(documents) == 4
    assert len({document["task"] for document in documents}) == 1


def test_second_run_adds_only_new_documents(run_cli):
    run_cli("create", "--min-count", 1)
    Path("a.txt").write_text("fern moss\nfern moss\n")
    run_cli("add", "a.txt", "--no-wait")
    run_cli("add", "a.txt")
    assert get_word_count(run_cli, "fern") == 2
    Path("a.txt").write_text("fern moss\n" * 3)
    run_cli("add", "a.txt")
    assert get_word_count(run_cli, "fern") == 3
    Path("a.txt").write_text("fern reed\n")  # different content at the same path
    run_cli("add", "a.txt")
    assert get_word_count(run_cli, "fern") == 4
    run_cli("add", "a.txt", "--again")
    assert get_word_count(run_cli, "fern") == 5


def test_duplicate_and_replaced_ids_are_reported(run_cli):
    run_cli("create", "--min-count", 1)
    Path("a.csv").write_text("n,text\n1,fern moss\n1,fern reed\n")
    assert "Dropped 1 document" in run_cli("add", "a.csv", "--id-column", "n").stderr
    Path("b.jsonl").write_text('{"id": 1, "text": "elm oak"}')
    assert "Replaced 1 document" in run_cli("add", "b.jsonl").stdout


def test_sigint_stores_nothing_and_a_rerun_succeeds(run_cli):
    text = "".join(f"{line} {'.' * 4000}\n" for line in generate_topic_lines(count=1000)).encode()
    # A shell's background job ignores SIGINT, and child processes inherit that disposition.
    reset_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*COMMAND, "add", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=reset_sigint) as process:
        process.stdin.write(text)  # blocks until the command has started reading
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    run_cli("info", exit_code=3)
    subprocess.run(command, input=text, check=True)
    assert run_cli("info", "--json").json["documents"] == 1000


def test_stdin_may_block_longer_than_the_upload_timeout(run_cli, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_TIMEOUT_SECONDS", 0.5)
    with subprocess.Popen([*COMMAND, "add", "-"], stdin=subprocess.PIPE) as process:
        process.stdin.write(f"fern moss {'.' * 4000}\n".encode() * 600)
        time.sleep(1)
    assert process.returncode == 0


def test_decode_error_in_the_last_file_stores_nothing(run_cli):
    Path("a.txt").write_text("fern moss\n" * 50_000)
    Path("b.txt").write_bytes("café".encode("cp1252"))
    result = run_cli("add", "a.txt", "b.txt", exit_code=1)
    assert "b.txt" in result.stderr and "--encoding" in result.stderr
    run_cli("info", exit_code=3)


def test_missing_or_empty_input_is_rejected(run_cli):
    assert "nowhere.txt: No such file" in run_cli("add", "nowhere.txt", exit_code=1).stderr
    assert "empty" in run_cli("add", os.devnull, exit_code=1).stderr


def test_add_trains_the_same_vectors_as_a_streamed_post(run_cli, service):
    text = "\n".join(generate_topic_lines())
    Path("a.txt").write_text(text)
    run_cli("add", "a.txt")
    headers = {"Content-Type": "text/plain"}
    service.post("/models/posted/documents?wait=true", content=text, headers=headers)
    assert run_cli("export").stdout == run_cli("export", "-m", "posted").stdout


def test_progress_bar_is_shown_when_stderr_is_a_tty(run_cli):
    Path("a.txt").write_text("\n".join(generate_topic_lines()))
    master_fd, slave_fd = os.openpty()
    env = os.environ | {"TERM": "xterm"}
    subprocess.run([*COMMAND, "add", "a.txt"], stderr=slave_fd, env=env, check=True)
    output = os.read(master_fd, 1 << 16)
    os.close(master_fd)
    os.close(slave_fd)
    assert b"Sending" in output
