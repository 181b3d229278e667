"""The service and its client behind nginx, under a path prefix."""

from tests.nginx import run_nginx
from wordgraft.service.client import Client


def test_client_uploads_queries_and_downloads_under_prefix(make_api, tmp_path):
    api = make_api()
    with run_nginx(api.base_url) as url, Client(url) as client:
        model = client.model("news")
        model.create(min_count=1, vector_size=8, epochs=1, rehearsal=False)
        # 2 MB, which exceeds nginx's default client_max_body_size.
        assert model.add(["otters swim home" + " " * 1000] * 2000).documents == 2000
        assert len(model.neighbors("otters").results) == 2
        model.export(tmp_path / "news.vec")
        assert (tmp_path / "news.vec").read_text().startswith("3 8\n")
