"""Sentence vector routes, with OpenAI's client for /v1/embeddings."""

import numpy as np
import openai
import pytest

from tests.servers import run_app

READ_KEY = "a-read-key-of-some-length"
TEXTS = ["The otter swims in the river.", "Ferns grow in the shade."]
VECTORS = b"the 1 1 1\notter 1 0 0\nriver 1 0.2 0\nswims 0.9 0 0.1\nferns 0 1 0\nshade 0 1 0.3\n"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("embeddings") / "data"
    with run_app(data_directory, admin_key="an-admin-key-of-some-length", read_key=READ_KEY) as api:
        api.post("/models/imported/import?wait=true", content=VECTORS).raise_for_status()
        yield api


@pytest.fixture(scope="module")
def create_embeddings(api):
    http_client = openai.DefaultHttpxClient(trust_env=False)
    url = str(api.base_url.join("/v1"))
    with openai.OpenAI(
        base_url=url, api_key=READ_KEY, http_client=http_client, max_retries=0
    ) as client:
        yield client.embeddings.create


# By default, the client requests base64 and decodes it.
@pytest.mark.parametrize(
    "options", [{}, {"encoding_format": "float", "dimensions": 3, "user": "u"}]
)
def test_openai_client_receives_sentence_vectors(api, create_embeddings, options):
    expected = api.post("/models/imported/sentences", json={"texts": TEXTS}).json()["vectors"]
    response = create_embeddings(model="imported", input=TEXTS, **options)
    assert [(item.index, item.embedding) for item in response.data] == list(enumerate(expected))
    assert (response.model, response.usage.prompt_tokens) == ("imported", 11)
    assert (
        create_embeddings(model="imported", input=TEXTS[1], **options).data[0].embedding
        == expected[1]
    )
    np.testing.assert_allclose(np.linalg.norm(expected, axis=1), 1, 1e-6)


@pytest.mark.parametrize(
    ("overrides", "error", "message"),
    [
        ({"input": ["otter", "nothing known"]}, openai.BadRequestError, "index 1 has no known"),
        ({"input": [[791, 14479]]}, openai.BadRequestError, "token ids"),
        ({"input": []}, openai.BadRequestError, "from 1 to 2048"),
        ({"dimensions": 2}, openai.BadRequestError, "3 dimensions"),
        ({"model": "missing"}, openai.NotFoundError, "missing"),
    ],
)
def test_openai_client_raises_typed_errors(create_embeddings, overrides, error, message):
    with pytest.raises(error, match=message):
        create_embeddings(**({"model": "imported", "input": "otter"} | overrides))


def test_text_similarity_is_higher_for_related_texts(api):
    def get_score(a, b):
        return api.post("/models/imported/text-similarity", json={"a": a, "b": b}).json()["score"]

    assert get_score(TEXTS[0], ["otter"]) > 0.8 and get_score(*TEXTS) < 0


def test_nearest_documents_ranks_by_similarity_and_requires_admin_key(api):
    documents = [{"id": str(i), "text": text} for i, text in enumerate(TEXTS)]
    api.put("/models/stored", json={"min_count": 1}).raise_for_status()
    api.post("/models/stored/documents?wait=true", json={"documents": documents}).raise_for_status()
    path, body = "/models/stored/documents/nearest", {"text": TEXTS[1].upper()}
    first, second = api.post(path, json=body).json()["results"]
    assert (first["document"]["id"], first["document"]["text"]) == ("1", TEXTS[1])
    assert first["score"] == pytest.approx(1) and second["score"] < 0.999
    reader_headers = {"Authorization": f"Bearer {READ_KEY}"}
    assert api.post(path, json=body, headers=reader_headers).status_code == 403
