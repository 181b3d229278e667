"""Several real processes on one PostgreSQL database."""

import signal
from contextlib import closing

import pytest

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
from tests.scheduling.helpers import (
    delete_documents,
    execute_sql,
    export_vectors,
    generate_texts,
    get_model,
    get_word_count,
    run_task,
    wait_until_idle,
)
from wordgraft.service.config import Config, ConfigError
from wordgraft.service.storage.blobs.base import MissingBlob
from wordgraft.service.storage.store import Store


@pytest.fixture
def start_node(fork_server, tmp_path, postgres):
    url = postgres.create_database()

    def start_server(name, weights_url=tmp_path / "shared", **config):
        return fork_server(name, database_url=url, weights_url=weights_url, **config)

    start_server.execute_sql = lambda statement: execute_sql(tmp_path, url, statement)
    return start_server


@pytest.mark.usefixtures("s3")
def test_replica_with_s3_weights_matches_the_training_node(start_node, tmp_path):
    training_node = start_node("training_node", "s3://weights/a b")
    replica = start_node("replica", "s3://weights/a b", replica=True).client
    create_model(replica)
    steps = [
        lambda api: post_documents(api, *generate_texts(0, 300)),
        lambda api: post_documents(api, {"id": "a", "text": "heron w1"}),
        lambda api: post_documents(api, "stork w2"),
        lambda api: delete_documents(api, id="a"),
        lambda api: run_task(api, "rollback", version=2),
        lambda api: post_documents(api, "crane w3"),
        lambda api: run_task(api, "retrain"),
    ]
    neighbors = f"{MODEL_PATH}/neighbors?word=w1"
    for number, step in enumerate(steps):
        api = replica if number % 2 else training_node.client
        version = step(api)["version"]
        assert read_json(request_word(api, "w1"))["version"] == version
        assert export_vectors(replica, version=version) == export_vectors(training_node.client)
        assert read_json(replica.get(neighbors)) == read_json(training_node.client.get(neighbors))
    version = post_documents(training_node.client, "egret w4")["version"]
    wait_until(lambda: read_json(request_word(replica, "w1"))["version"] == version)
    read_error(request_word(replica, "w1", version=version + 1), 404, "unknown_version")
    assert not list(tmp_path.rglob("*.checkpoint"))

    training_node.kill()
    read_json(send_body(replica, "egret w5", wait=False), 202)
    assert get_word_count(replica, "egret") == 1
    training_node.start()
    wait_until(lambda: get_word_count(replica, "egret") == 2)
    training_node.client.delete(MODEL_PATH).raise_for_status()
    wait_until(lambda: request_word(replica, "w1").status_code == 404)


@pytest.mark.usefixtures("s3")
def test_s3_store_round_trips_small_and_multipart_blobs(tmp_path):
    with closing(Store(Config(tmp_path, weights_url="s3://weights"))) as store:
        contents = {"1/small": b"elm", "2/large": bytes(range(256)) * 40_000}
        for name, content in contents.items():
            with store.blobs.create_blob(name) as file:
                file.write(content)
            with store.blobs.open_blob(name) as file:
                assert file.read() == content
        assert (store.blobs.list_directories(), store.blobs.list_names("2")) == (
            ["1", "2"],
            ["2/large"],
        )
        store.blobs.delete_directory("2")
        with pytest.raises(MissingBlob):
            store.blobs.open_blob("2/large")
    with pytest.raises(ConfigError, match="NoSuchBucket"):
        Store(Config(tmp_path, weights_url="s3://absent"))


def test_failover_to_standby_loses_no_documents(start_node):
    first = start_node("first")
    create_model(first.client)
    post_documents(first.client, *generate_texts(0, 300))
    standby = start_node("standby").client
    assert_succeeded(
        standby.post("/models/other/documents?wait=true", json={"documents": generate_texts(1)})
    )
    post_documents(standby, "heron w1")
    assert start_node.execute_sql("SELECT epoch FROM models") == [(1,), (1,)]

    for _ in range(50):
        read_json(send_body(first.client, "heron w1", wait=False), 202)
    first.kill()
    post_documents(standby, "heron w1")
    assert get_word_count(standby, "heron") == 52
    assert start_node.execute_sql("SELECT epoch FROM models WHERE name = 'news'") == [(2,)]


@pytest.mark.parametrize("step", ["weights durable", "version added"])
def test_resumed_worker_is_fenced_after_failover(start_node, step):
    """The worker is stopped just before its commit transaction, or inside it."""
    first = start_node("first", crash_point=(step, 2, signal.SIGSTOP))
    create_model(first.client)
    post_documents(first.client, *generate_texts(0, 300))
    standby = start_node("standby").client

    post_documents(standby, "heron w1")
    assert start_node.execute_sql("SELECT epoch, head FROM models") == [(2, 2)]
    after_failover = export_vectors(standby)
    first.process.send_signal(signal.SIGCONT)
    wait_until(lambda: export_vectors(first.client) == after_failover)
    post_documents(first.client, "heron w2")
    wait_until_idle(standby)
    assert (get_word_count(first.client, "heron"), get_model(standby)["version"]) == (2, 3)
    assert export_vectors(standby, version=2) == after_failover
    assert start_node.execute_sql("SELECT epoch FROM models") == [(2,)]
