"""The fast path validates parameters exactly as FastAPI does."""

import asyncio
from typing import Annotated
from urllib.parse import urlencode

import httpx
from fastapi import FastAPI, Query, Request, Response
from fastapi.routing import APIRoute
from hypothesis import given, settings
from hypothesis import strategies as st

from wordgraft.service.api.fast_path import add_fast_path
from wordgraft.service.api.parameters import FilterQuery, ModelName, VersionQuery

PARAMETER_NAMES = ["word", "k", "wait", "from", "score", "tags", "version", "name", "x", "filters"]
PARAMETER_NAMES += ["restrict_vocab", "prefix", "deny", "min_score"]


async def echo_parameters(
    request: Request,
    name: ModelName,
    word: str,
    k: Annotated[int, Query(ge=1, le=9)] = 5,
    wait: bool = False,
    score: Annotated[float | None, Query(alias="from")] = None,
    tags: Annotated[list[str] | None, Query()] = None,
    version: VersionQuery = None,
    *,
    filters: FilterQuery,
) -> Response:
    handler = "fastapi" if request.scope.get("used_fallback") else "fast_path"
    values = [name, word, k, wait, score, tags, version, filters]
    return Response(repr(values), headers={"handler": handler})


class FastPathRoute(APIRoute):
    def get_route_handler(self):
        handler = super().get_route_handler()

        async def handle_fallback(request):
            request.scope["used_fallback"] = True
            return await handler(request)

        return add_fast_path(self, handle_fallback)


app = FastAPI()
app.router.add_api_route("/standard/{name}", echo_parameters)
app.router.add_api_route("/fast/{name}", echo_parameters, route_class_override=FastPathRoute)


def send_request(url):
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    return asyncio.run(client.get(url))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.sampled_from(["news", ".bad"]),
    st.lists(
        st.tuples(
            st.sampled_from(PARAMETER_NAMES),
            st.sampled_from(["", "0", "1", "10", "1.5", "true", "c++ 50%", "año", b"\xff"]),
        ),
        max_size=4,
    ),
)
def test_fast_path_response_equals_fastapi_response(name, pairs):
    query = urlencode([("word", "first"), *pairs])
    fast, standard = (
        send_request(f"/fast/{name}?{query}"),
        send_request(f"/standard/{name}?{query}"),
    )
    assert (fast.status_code, fast.text) == (standard.status_code, standard.text)


def test_valid_scalar_parameters_use_fast_path():
    assert send_request("/fast/news?word=a&k=3&from=0.5&prefix=b").headers["handler"] == "fast_path"
    assert send_request("/fast/news?word=a&deny=b").headers["handler"] == "fastapi"
    assert send_request("/fast/news").status_code == 422
