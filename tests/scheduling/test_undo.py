"""Undoing a post restores the documents that it replaced."""

import pytest

from tests.api.helpers import MODEL_PATH, create_model, list_documents, post_documents, read_json
from tests.scheduling.helpers import (
    block_worker,
    create_documents,
    delete_documents,
    get_documents,
    get_word_count,
    queue_documents,
    run_task,
    wait_for_tasks,
)


@pytest.mark.parametrize("purge", [False, True])
def test_undo_restores_replaced_documents_with_their_metadata(api, purge):
    create_model(api)
    first = {"id": "a", "text": "elm", "labels": ["tree"], "date": "2020-02-03"}
    first_task = post_documents(api, first, *create_documents(b="oak", c="ash"))
    expected = list_documents(api)
    second_task = post_documents(api, *create_documents(a="spam", b="spam", c="ash", d="spam"))
    assert (second_task["replaced"], second_task["unchanged"]) == (2, 1)

    undo = delete_documents(api, task=second_task["id"], purge=purge)
    assert (undo["documents"], undo["restored"]) == (3, 2)
    assert list_documents(api) == expected
    assert [get_word_count(api, word) for word in ("elm", "oak", "ash", "spam")] == [1, 1, 1, None]
    assert post_documents(api, first)["unchanged"] == 1
    assert delete_documents(api, task=first_task["id"])["documents"] == 3


@pytest.mark.parametrize("order", [(2, 1), (1, 2)])
def test_undoing_two_posts_in_any_order_restores_the_first_revision(api, order):
    create_model(api)
    ids = [post_documents(api, *create_documents(a=text))["id"] for text in ("elm", "oak", "ash")]
    delete_documents(api, task=ids[order[0]])
    assert get_documents(api) == {"a": "oak" if order[0] == 2 else "ash"}
    delete_documents(api, task=ids[order[1]])
    assert get_documents(api) == {"a": "elm"}


def test_undo_restores_a_revision_from_the_same_batched_update(api, monkeypatch):
    create_model(api)
    with block_worker(api, monkeypatch):
        ids = [queue_documents(api, *create_documents(a=text)) for text in ("elm", "spam")]
    assert [task["version"] for task in wait_for_tasks(api, ids)] == [1, 1]
    delete_documents(api, task=ids[1])
    assert (get_documents(api), get_word_count(api, "elm")) == ({"a": "elm"}, 1)


def test_deleted_documents_are_never_restored(api):
    create_model(api)
    for text in ("elm", "oak"):
        post_documents(api, *create_documents(a=text))
    assert delete_documents(api, id="a")["restored"] == 0
    assert (
        delete_documents(api, task=post_documents(api, *create_documents(a="ash"))["id"])[
            "restored"
        ]
        == 0
    )
    assert get_documents(api) == {}


def test_undo_skips_a_replaced_revision_that_a_deletion_matched(api):
    create_model(api)
    post_documents(api, *create_documents(a="elm"))
    post_documents(api, {"id": "a", "text": "spam", "labels": ["spam"]})
    last = post_documents(api, *create_documents(a="oak"))
    delete_documents(api, label="spam")
    delete_documents(api, task=last["id"])
    assert get_documents(api) == {"a": "elm"}


def test_rollback_reports_withdrawn_and_restored_documents(api):
    create_model(api)
    post_documents(api, *create_documents(a="elm", b="oak", c="ash"))
    delete_documents(api, id="a")
    post_documents(api, *create_documents(b="fir", d="yew", e="yew"))
    task = run_task(api, "rollback", version=1)
    version = read_json(api.get(f"{MODEL_PATH}/versions/{task['version']}"))
    assert (task["documents"], task["restored"]) == (3, 2)
    assert (version["documents_removed"], version["documents"]) == (3, 2)
    task = run_task(api, "rollback", version=3)
    assert (task["documents"], task["restored"]) == (2, 3)
