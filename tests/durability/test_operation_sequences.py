"""Seeded sequences of every write operation, with kills, against an oracle of plain dicts.

`WORDGRAFT_SEQUENCE_SEEDS=20 uv run pytest tests/durability/test_operation_sequences.py` runs more.
"""

import itertools
import os
import random
import time
from collections import Counter
from functools import partial
from typing import NamedTuple

import pytest

from tests.api.helpers import MODEL_PATH, assert_succeeded, create_model, list_documents, read_json
from tests.scheduling.helpers import get_model, get_task, list_versions
from tests.servers import run_app
from wordgraft.core import Model
from wordgraft.core.errors import TrainingDiverged
from wordgraft.service.config import Config
from wordgraft.service.storage.restore import restore_backup

SEED_COUNT = int(os.environ.get("WORDGRAFT_SEQUENCE_SEEDS", 1))
STEP_COUNT = 120
IDS, LABELS, WORDS = [f"d{n}" for n in range(6)], ["red", "blue"], ["elm", "oak", "ash", "fir"]


class Revision(NamedTuple):
    task: int
    id: str
    text: str
    label: str


class Oracle:
    def __init__(self):
        self.active = {}  # the revision of each id
        self.predecessors = {}  # of every learned revision; None if it replaced nothing
        self.failed = {}  # the revisions of each failed task
        self.versions = {}  # the active revisions of each version

    def apply_post(self, revisions):
        replaced = unchanged = 0
        for revision in revisions:
            current = self.active.get(revision.id)
            if current and current[1:] == revision[1:]:
                unchanged += 1
            else:
                replaced += current is not None
                self.predecessors[revision], self.active[revision.id] = current, revision
        return {"replaced": replaced, "unchanged": unchanged}

    def apply_deletion(self, field, value, purge):
        """Return the learned revisions that match, and the number of restored ones."""
        matches = {e for e in self.predecessors if getattr(e, field) == value}
        active_matches, restored_count = matches & set(self.active.values()), 0
        for revision in active_matches:
            del self.active[revision.id]
            if field == "task" and (predecessor := self.predecessors[revision]):
                self.active[revision.id] = predecessor
                restored_count += 1
        bypassed = matches if purge else matches - active_matches
        for revision in self.predecessors.keys() - matches:
            while self.predecessors[revision] in bypassed:
                self.predecessors[revision] = self.predecessors[self.predecessors[revision]]
        for revision in matches if purge else ():
            del self.predecessors[revision]
        for revisions in self.failed.values():
            revisions[:] = [e for e in revisions if getattr(e, field) != value]
        return matches, restored_count


def fail_while_file_exists(path):
    """Run in the server process: makes training fail on demand."""
    stage = Model.stage_documents

    def stage_or_raise(self, batches):
        if path.exists() and self.settings.epochs == 1:  # not in the warm-up models
            raise TrainingDiverged("Training diverged.")
        return stage(self, batches)

    Model.stage_documents = stage_or_raise


class Scenario:
    def __init__(self, server, seed, directory, is_pruning):
        self.server, self.api, self.directory = server, server.client, directory
        self.random, self.oracle, self.is_pruning = random.Random(seed), Oracle(), is_pruning
        self.numbers = itertools.count()

    def send_write(self, route, method="POST", **arguments):
        """Send a write, and sometimes kill the server once it is acknowledged."""
        task = read_json(self.api.request(method, route, **arguments), 202)
        if self.random.random() < 0.08:
            time.sleep(self.random.uniform(0, 0.02))
            self.server.kill()
            self.server.start()
        return task["id"]

    def wait_for_task(self, task_id, **expected):
        while not (task := get_task(self.api, task_id, wait=True))["finished"]:
            time.sleep(0.05)
        assert {name: task[name] for name in expected} == expected, task
        return task

    def send_post(self):
        documents = []
        for id in self.random.sample(IDS, self.random.randint(1, 3)):
            # A unique word identifies the revision in the counts and on disk.
            text = f"{self.random.choice(WORDS)} unique{next(self.numbers)}x"
            values = text, self.random.choice(LABELS)
            if id in self.oracle.active and self.random.random() < 0.2:
                values = self.oracle.active[id][2:]
            documents.append((id, *values))
        body = [{"id": id, "text": text, "labels": [label]} for id, text, label in documents]
        task_id = self.send_write(f"{MODEL_PATH}/documents", json={"documents": body})
        return task_id, [Revision(task_id, *document) for document in documents]

    def post_batch(self):
        """One to three posts, which the service may batch into one version."""
        posts = [self.send_post() for _ in range(self.random.randint(1, 3))]
        for task_id, revisions in posts:
            task = self.wait_for_task(
                task_id, status="succeeded", **self.oracle.apply_post(revisions)
            )
            self.oracle.versions[task["version"]] = dict(self.oracle.active)
        return task_id

    def post_and_fail(self):
        (self.directory / "fail").touch()
        task_id, revisions = self.send_post()
        self.wait_for_task(task_id, status="failed")
        (self.directory / "fail").unlink()
        self.oracle.failed[task_id] = revisions

    def post_and_cancel(self):
        task_id, revisions = self.send_post()
        time.sleep(self.random.uniform(0, 0.01))
        if self.api.post(f"/tasks/{task_id}/cancel").status_code == 200:
            self.wait_for_task(task_id, status="canceled")
        else:
            self.wait_for_task(task_id, status="succeeded", **self.oracle.apply_post(revisions))

    def resolve_failed_task(self):
        if self.oracle.failed:
            task_id = self.random.choice(list(self.oracle.failed))
            revisions = self.oracle.failed.pop(task_id)
            if self.random.random() < 0.7:
                self.send_write(f"/tasks/{task_id}/retry")
                self.wait_for_task(task_id, status="succeeded", **self.oracle.apply_post(revisions))
            else:
                assert read_json(self.api.post(f"/tasks/{task_id}/cancel"))["status"] == "canceled"

    def delete_documents(self, purge=False):
        field = self.random.choice(["id", "id", "label", "task", "task", "task"])
        if field == "task" and self.is_pruning:  # only the newest replaced revision is guaranteed
            value = self.post_batch()
        else:
            task_ids = sorted({revision.task for revision in self.oracle.predecessors})[-6:] or [0]
            value = self.random.choice({"id": IDS, "label": LABELS, "task": task_ids}[field])
        task_id = self.send_write(
            f"{MODEL_PATH}/documents", "DELETE", params={field: value, "purge": purge}
        )
        matches, restored_count = self.oracle.apply_deletion(field, value, purge)
        self.wait_for_task(task_id, status="succeeded", restored=restored_count)
        if purge:
            remaining = [self.oracle.predecessors, *self.oracle.failed.values()]
            texts = {e.text for e in matches} - {e.text for each in remaining for e in each}
            backup = self.api.get("/backup").content
            assert not [text for text in texts if text.split()[1].encode() in backup]

    def purge_documents(self):
        self.delete_documents(purge=True)

    def roll_back_model(self):
        version = self.random.choice(list_versions(self.api)[:15])
        response = self.api.patch(f"{MODEL_PATH}/versions/{version}", json={"keep": True})
        if response.status_code == 404:  # retention has just dropped it
            return
        task_id = self.send_write(f"{MODEL_PATH}/rollback", json={"version": version})
        before, after = set(self.oracle.active.values()), self.oracle.versions[version]
        counts = {"documents": before - {*after.values()}, "restored": {*after.values()} - before}
        self.wait_for_task(
            task_id, status="succeeded", **{name: len(x) for name, x in counts.items()}
        )
        self.oracle.active = dict(after)
        read_json(self.api.patch(f"{MODEL_PATH}/versions/{version}", json={"keep": False}))

    def retrain_or_rehearse(self):
        self.wait_for_task(
            self.send_write(f"{MODEL_PATH}/{self.random.choice(['retrain', 'rehearse'])}"),
            error=None,
        )

    def check_backup(self):
        path = self.directory / f"copy{next(self.numbers)}"
        path.with_suffix(".zip").write_bytes(self.api.get("/backup").content)
        restore_backup(Config(path), path.with_suffix(".zip"))
        with run_app(path) as copy:
            self.check_state(copy)
            assert_succeeded(copy.post(f"{MODEL_PATH}/retrain?wait=true"))
            self.check_state(copy)

    def check_state(self, api):
        revisions = self.oracle.active.values()
        documents = [
            Revision(d["task"], d["id"], d["text"], *d["labels"]) for d in list_documents(api)
        ]
        assert sorted(documents) == sorted(revisions)
        assert get_model(api)["documents"] == len(revisions)
        words = read_json(api.get(f"{MODEL_PATH}/vocabulary?limit=1000"))["results"]
        expected = Counter(word for revision in revisions for word in revision.text.split())
        assert {row["word"]: row["count"] for row in words} == expected


@pytest.mark.parametrize("is_pruning", [False, True])
@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_operation_sequence_matches_the_oracle(
    fork_server, database_url, tmp_path, seed, is_pruning
):
    server = fork_server(
        database_url=database_url,
        keep_versions=3 if is_pruning else 1000,
        rehearsal_delay=1000,
        set_up=partial(fail_while_file_exists, tmp_path / "fail"),
    )
    create_model(server.client, epochs=1)
    scenario = Scenario(server, f"{seed} {is_pruning}", tmp_path, is_pruning)
    weights = {
        scenario.post_batch: 10,
        scenario.delete_documents: 7,
        scenario.roll_back_model: 4,
        scenario.post_and_fail: 2,
        scenario.post_and_cancel: 2,
        scenario.resolve_failed_task: 2,
        scenario.purge_documents: 2,
        scenario.retrain_or_rehearse: 1,
        scenario.check_backup: 1,
    }
    operations = [each for each, weight in weights.items() for _ in range(weight)]
    operations = (operations * STEP_COUNT)[:STEP_COUNT]
    scenario.random.shuffle(operations)
    for operation in [scenario.post_batch, *operations]:
        operation()
        scenario.check_state(server.client)
        scenario.oracle.versions[get_model(server.client)["version"]] = dict(scenario.oracle.active)
    assert "Traceback" not in server.read_log() and '"level": "error"' not in server.read_log()
