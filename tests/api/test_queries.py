"""The query and export routes, on a real server."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.query.snapshots import (
    assert_results_close,
    build_keyed_vectors,
    make_clustered_vectors,
    make_words,
)
from tests.servers import run_app
from wordgraft.core import Vectors
from wordgraft.core.formats import EXPORT_FORMATS, export
from wordgraft.service.api import querying
from wordgraft.service.schemas.queries import MAX_K

SPECIAL_TOKENS = ["and/or", "c++", "c#", "50%", "..", "año", "SKU-7a"]
WORDS, VALUES = make_words(300), make_clustered_vectors(300, 16)
READER_HEADERS = {"Authorization": "Bearer a-read-key-of-some-length"}


@pytest.fixture(scope="module")
def gensim_vectors():
    return build_keyed_vectors(WORDS, VALUES)


def submit_task(api, path, **arguments):
    response = api.post(f"/models/{path}", params={"wait": True}, **arguments)
    assert response.json()["status"] == "succeeded", response.text
    return response.json()["version"]


def train_model(api, name, documents, **settings):
    if settings:
        api.put(f"/models/{name}", json={"rehearsal": False, **settings}).raise_for_status()
    return submit_task(api, f"{name}/documents", json={"documents": documents})


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    keys = {"admin_key": "an-admin-key-of-some-length", "read_key": "a-read-key-of-some-length"}
    directory = tmp_path_factory.mktemp("queries")
    with run_app(directory / "data", **keys) as api:
        lines = (" ".join([word, *map(str, row)]) for word, row in zip(WORDS, VALUES, strict=True))
        submit_task(api, "imported/import", content="\n".join(lines))
        yield api


def get_json(api, path, **params):
    return api.get(f"/models/{path}", params=params).raise_for_status().json()


def extract_scores(results):
    return [(entry["word"], entry["score"]) for entry in results]


@pytest.mark.parametrize("is_large", [False, True])
def test_word_queries_match_gensim(api, is_large, monkeypatch, gensim_vectors):
    if is_large:
        monkeypatch.setattr(querying, "_INLINE_SCAN_BYTES", 0)
    result = get_json(api, "imported/neighbors", word="W1", k=5)
    assert result["version"] == get_json(api, "imported")["version"]
    assert_results_close(
        extract_scores(result["results"]), gensim_vectors.most_similar("w1", topn=5)
    )
    result = get_json(api, "imported/analogy", a="w1", b="w2", c="w3")["results"]
    assert_results_close(extract_scores(result), gensim_vectors.most_similar(["w2", "w3"], ["w1"]))
    result = get_json(api, "imported/analogy", a="w1", b="w2", c="w3", method="3cosmul")["results"]
    assert_results_close(
        extract_scores(result), gensim_vectors.most_similar_cosmul(["w2", "w3"], ["w1"])
    )
    score = get_json(api, "imported/similarity", a="w1", b="w2")["score"]
    assert score == pytest.approx(gensim_vectors.similarity("w1", "w2"), abs=1e-6)
    assert get_json(api, "imported/word", word="w7")["vector"] == VALUES[7].tolist()
    assert api.get("/models/imported/similarity?a=w1&b=moon").status_code == 404


def test_filters_restrict_neighbors(api, gensim_vectors):
    def find_words(**filters):
        return {
            entry["word"]
            for entry in get_json(api, "imported/neighbors", word="w1", **filters)["results"]
        }

    assert find_words(restrict_vocab=3) == {"w0", "w2"}
    assert find_words(prefix="w29", deny="w29") == {f"w29{digit}" for digit in range(10)}
    assert find_words(allow=["w5", "w6", "w7"], deny=["w6", "w9"]) == {"w5", "w7"}
    top_results = gensim_vectors.most_similar("w1", topn=3)
    assert find_words(min_score=top_results[-1][1] - 1e-6) == set(dict(top_results))


def test_search_with_weights_and_vectors_matches_gensim(api, gensim_vectors):
    vector = VALUES[4].tolist()
    queries = [
        {"positive": ["w1", {"word": "w2", "weight": 2}], "negative": ["w3"], "k": 4},
        {"positive": [vector], "restrict_vocab": 50},
        {"positive": ["w1"], "negative": [{"vector": vector, "weight": 0.01}]},
    ]
    result = api.post("/models/imported/search", json={"queries": queries}).json()["results"]
    assert_results_close(
        extract_scores(result[0]), gensim_vectors.most_similar(["w1", ("w2", 2)], ["w3"], topn=4)
    )
    assert_results_close(
        extract_scores(result[1]), gensim_vectors.similar_by_vector(VALUES[4], restrict_vocab=50)
    )
    assert_results_close(
        extract_scores(result[2]), gensim_vectors.most_similar(["w1"], [0.01 * VALUES[4]])
    )


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ([{}], "at least one"),
        ([{"positive": [[1, 2]]}], "2 numbers"),
        ([{"positive": [{"weight": 2}]}], "word or vector"),
        ([{"positive": [{"word": "w1", "weight": 1e300}]}], "finite"),
        ([{"positive": ["w1"], "k": MAX_K + 1}], "k"),
        ([{"positive": ["w1"], "k": MAX_K}] * 101, "results are over the limit"),
        ([{"positive": ["w1"] * 1000, "method": "3cosmul"}] * 4, "over the limit"),
        ([{"positive": ["w1"], "topn": 3}], "Unknown field 'topn'"),
    ],
)
def test_invalid_search_is_rejected(api, queries, message):
    response = api.post("/models/imported/search", json={"queries": queries})
    assert response.status_code == 400 and message in response.json()["error"]["message"]


def test_odd_one_out_vocabulary_and_map_return_expected_words(api, gensim_vectors):
    outlier = api.post("/models/imported/odd-one-out", json={"words": WORDS[:6]}).json()
    assert (
        outlier["word"] == outlier["results"][-1]["word"] == gensim_vectors.doesnt_match(WORDS[:6])
    )
    page = get_json(api, "imported/vocabulary", prefix="w2", offset=1, limit=2)
    assert ([entry["word"] for entry in page["results"]], page["total"]) == (["w20", "w21"], 111)
    points = get_json(api, "imported/map", word="w1", k=4)["results"]
    assert [point["word"] for point in points] == [
        "w1",
        *dict(gensim_vectors.most_similar("w1", topn=4)),
    ]


def test_tokens_with_special_characters_are_queryable(api):
    train_model(api, "tokens", [{"tokens": SPECIAL_TOKENS}, "Maple"], min_count=1)
    for token in SPECIAL_TOKENS:
        assert get_json(api, "tokens/word", word=token)["word"] == token
        assert len(get_json(api, "tokens/neighbors", word=token)["results"]) == 7
    assert get_json(api, "tokens/word", word="Maple")["word"] == "maple"


def test_read_key_queries_omit_words_below_min_count(api):
    train_model(api, "rare", ["secrets of otters", "secrets of otters", "secreta"], min_count=2)
    admin_response = api.get("/models/rare/neighbors?word=secreta")
    assert (admin_response.status_code, admin_response.json()["error"]["code"]) == (
        404,
        "unknown_word",
    )
    assert "seen 1 time, needs 2" in admin_response.text
    rare_body, unseen_body = (
        api.get("/models/rare/neighbors", params={"word": word}, headers=READER_HEADERS).text
        for word in ("secreta", "secretb")
    )
    assert (
        rare_body == unseen_body.replace("secretb", "secreta")
        and "Did you mean 'secrets'?" in rare_body
    )
    for path in ("vocabulary", "tree", "map", "export", "export?format=embedding-layer"):
        content = api.get(f"/models/rare/{path}", headers=READER_HEADERS).content
        assert b"secrets" in content and b"secreta" not in content


def test_queries_use_pinned_version_and_drift_compares_versions(api):
    first = train_model(api, "drift", ["otter swims home"] * 3, min_count=1)
    original = get_json(api, "drift/neighbors", word="otter")
    second = train_model(api, "drift", ["otter eats fish"] * 3)
    assert get_json(api, "drift/neighbors", word="otter", version=first) == original
    assert api.get(f"/models/drift/word?word=fish&version={first}").status_code == 404
    body = {"queries": [{"positive": ["otter"]}], "version": first}
    assert api.post("/models/drift/search", json=body).json()["results"] == [original["results"]]
    assert api.post(f"/models/drift/search?version={second}", json=body).status_code == 400

    drift = get_json(api, "drift/drift", word="otter", **{"from": first})
    assert (drift["from_version"], drift["version"]) == (first, second)
    assert drift["before"] == original["results"] and drift["overlap"] == 0.5
    assert (sorted(drift["entered"]), drift["left"]) == (["eats", "fish"], [])


def test_predict_returns_word_from_training_context(api):
    texts = [f"{a} {b} {c}" for a, b, c in np.reshape(make_words(30), (10, 3))] * 100
    train_model(api, "gaps", texts, min_count=1, architecture="cbow", sample=0)
    result = get_json(api, "gaps/predict", text="w3 _ w5", k=3)
    assert result["results"][0]["word"] == "w4" and 0.5 < result["results"][0]["score"] <= 1
    body = {"tokens": ["w3", "_", "w5"], "k": 3}
    assert api.post("/models/gaps/predict", json=body).json() == result
    assert api.get("/models/imported/predict?text=w1").status_code == 400


def iterate_nodes(node):
    yield node
    for child in node["children"]:
        yield from iterate_nodes(child)


@pytest.mark.parametrize("slack", [0.0, 1.0], ids=["rebuilt", "grafted"])
def test_tree_statuses_match_version_report(api, slack):
    name = f"tree{slack:.0f}"
    text = "".join(f"w{i} " * 2**i for i in range(8))
    first = train_model(api, name, [text], min_count=1, tree_slack=slack)
    second = train_model(api, name, ["fern " * 3 + "w0 " * 40])
    root = get_json(api, f"{name}/tree", depth=12)["root"]
    report = get_json(api, f"{name}/versions/{second}")["tree"]
    statuses = [node["status"] for node in iterate_nodes(root)]
    assert report["rebuilt"] == (slack == 0)
    assert (statuses.count("kept"), statuses.count(None)) == (report["kept"], 9)
    assert (root["added"], root["changed"]) == (statuses.count("added"), statuses.count("changed"))
    assert root["added"] == 1 and root["changed"] == report["added"] + report["changed"] - 1
    assert (root["words"], root["count"], root["examples"]) == (9, 298, ["w7", "w6", "w0"])
    assert get_json(api, f"{name}/tree", depth=0)["root"] == root | {"children": []}
    assert get_json(api, f"{name}/tree", version=first)["root"]["added"] == 7


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_export_matches_library_output(api, format):
    response = api.get("/models/imported/export", params={"format": format}, headers=READER_HEADERS)
    version = get_json(api, "imported")["version"]
    assert response.headers["wordgraft-version"] == str(version)
    assert f'filename="imported-v{version}.' in response.headers["content-disposition"]
    snapshot_vectors = asyncio.run(api.node.resolver.resolve_version("imported")).vectors
    assert np.array_equal(snapshot_vectors[WORDS], VALUES)
    assert response.content == b"".join(export(snapshot_vectors, format))


def test_unexportable_word_returns_400_before_streaming(api):
    submit_task(api, "spaced/import", content=b"2 2\nice tea 1 0\nmilk 0 1\n")
    response = api.get("/models/spaced/export")
    assert response.status_code == 400 and "'ice tea'" in response.json()["error"]["message"]


def test_queries_handle_empty_vocabulary(api):
    train_model(api, "empty", ["too rare"])
    assert api.get("/models/empty/neighbors?word=a").json()["error"]["code"] == "unknown_word"
    assert (
        get_json(api, "empty/vocabulary")["total"] == 0
        and get_json(api, "empty/map")["results"] == []
    )
    assert get_json(api, "empty/tree")["root"] is None
    for path in ("predict?text=a", "attention?word=a"):
        assert api.get(f"/models/empty/{path}").status_code == 400


def test_slow_query_does_not_block_other_queries(api, monkeypatch):
    started, unblocked = threading.Event(), threading.Event()

    def predict_when_unblocked(*_):
        started.set()
        return [("waited", float(unblocked.wait(30)))]

    monkeypatch.setattr(Vectors, "predict", predict_when_unblocked)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(get_json, api, "imported/predict", text="w1")
        assert started.wait(30)
        get_json(api, "imported/neighbors", word="w1")
        unblocked.set()
        assert future.result()["results"] == [{"word": "waited", "score": 1}]
