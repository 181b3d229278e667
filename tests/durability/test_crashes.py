"""kill -9 under load, at random moments and after each step of a commit.

The full run is `WORDGRAFT_CRASH_ROUNDS=200 uv run pytest -s tests/durability/test_crashes.py`.
"""

import itertools
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.api.helpers import MODEL_PATH, create_model, post_documents, read_json, request_word
from tests.durability.forking import CRASH_POINTS
from tests.scheduling.helpers import get_model, wait_until_idle

ROUND_COUNT = int(os.environ.get("WORDGRAFT_CRASH_ROUNDS", len(CRASH_POINTS) + 3))
_INFREQUENT_POINTS = ("checkpoint named", "versions retired", "files swept", "vocabulary written")


class LoadGenerator:
    """Every document is "all", a unique word, and "twin"."""

    def __init__(self, server):
        self.server, self.api = server, server.client
        self.numbers = itertools.count()
        self.acknowledged, self.unconfirmed = set(), set()
        self.replies = {}  # by version, across all crashes

    def repeat_until_crash(self, request, *arguments):
        while self.server.process.poll() is None:
            try:
                request(*arguments)
            except httpx.TransportError:
                time.sleep(0.02)

    def send_post(self, wait, named):
        """A document with an id is resent if its response was lost. Others are sent once."""
        name = f"{'n' if named else 'u'}{next(self.numbers)}"
        if named:
            name = next((name for name in list(self.unconfirmed) if name[0] == "n"), name)
        document = {"text": f"all {name} twin"} | ({"id": name} if named else {})
        self.unconfirmed.add(name)
        try:
            reply = self.api.post(
                f"{MODEL_PATH}/documents?wait={wait}", json={"documents": [document]}
            )
        except httpx.ConnectError:
            if not named:
                self.unconfirmed.remove(name)
            raise
        task = read_json(reply, 200 if wait else 202)
        self.unconfirmed.remove(name)
        self.acknowledged.add(name)
        if wait:
            assert task["status"] == "succeeded", task
            assert read_json(request_word(self.api, name))["count"] == 1
        else:
            time.sleep(0.005)

    def send_query(self):
        newest = max(self.replies, default=0)
        reply = read_json(request_word(self.api, "all"))
        assert reply["version"] >= newest
        assert self.replies.setdefault(reply["version"], reply) == reply
        twin = request_word(self.api, "twin", version=reply["version"])
        if twin.status_code == 200:
            assert twin.json()["count"] == reply["count"]
        else:  # retired since
            assert twin.json()["error"]["code"] == "unknown_version"
        time.sleep(0.005)

    def check_documents(self):
        wait_until_idle(self.api)
        stored = Counter(row["text"].split()[1] for row in self.iterate_pages("documents"))
        assert set(stored.values()) == {1}
        assert self.acknowledged <= stored.keys() <= self.acknowledged | self.unconfirmed
        counts = {row["word"]: row["count"] for row in self.iterate_pages("vocabulary")}
        assert counts == {"all": len(stored), "twin": len(stored), **stored}
        assert get_model(self.api)["documents"] == len(stored)
        assert read_json(self.api.get("/tasks?status=failed"))["total"] == 0

    def iterate_pages(self, route):
        for offset in itertools.count(0, 1000):
            page = read_json(self.api.get(f"{MODEL_PATH}/{route}?limit=1000&offset={offset}"))[
                "results"
            ]
            if not page:
                return
            yield from page


def test_acknowledged_documents_are_counted_exactly_once(fork_server, database_url):
    server = fork_server(database_url=database_url, rehearsal_delay=0, keep_versions=10)
    load, rng = LoadGenerator(server), random.Random(4)
    create_model(server.client, rehearsal=True, epochs=2)
    post_documents(server.client, "all first twin")
    load.acknowledged.add("first")
    server.kill()

    steps = itertools.cycle(
        [*CRASH_POINTS, *[None] * (3 if ROUND_COUNT < 50 else len(CRASH_POINTS))]
    )
    for number, step in zip(range(ROUND_COUNT), steps, strict=False):
        times = 1 if step in _INFREQUENT_POINTS else rng.randint(1, 12)
        server.start(wait=False, crash_point=step and (step, times))
        with ThreadPoolExecutor() as pool:
            work = [
                (load.send_post, True, False),
                (load.send_post, False, False),
                (load.send_post, True, True),
            ]
            clients = [
                pool.submit(load.repeat_until_crash, *args) for args in (*work, [load.send_query])
            ]
            try:
                if step:
                    assert server.process.wait(300) == -signal.SIGKILL, server.read_log()
                else:
                    server.wait_until_ready()
                    time.sleep(rng.uniform(0, 1.2))
            finally:
                server.kill()
        for client in clients:
            client.result()
        if number % 25 == 24 or number == ROUND_COUNT - 1:
            server.start()
            load.check_documents()
            server.kill()
            print(f"{number + 1} rounds: {len(load.acknowledged)} documents acknowledged")
    assert len(load.acknowledged) > ROUND_COUNT
    assert "Cannot " not in server.read_log() and "is blocked" not in server.read_log()
