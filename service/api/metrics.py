"""Prometheus metrics. Labels contain route patterns and model names, never user text."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from ..errors import Unavailable
from ..node import Node
from ..schemas.records import Version

_BUCKET_SECONDS = [round(step * 10.0**power, 4) for power in range(-4, 4) for step in (1, 3)]
# Each metric's attribute of ModelInfo, and its description.
_MODEL_GAUGES = {
    "version": ("version", "The newest version."),
    "words": ("words", "Words served."),
    "tokens": ("tokens", "Tokens in the active documents."),
    "documents": ("documents", "Active documents."),
    "rehearsal_owed_tokens": ("rehearsal_owed", "Tokens in the rehearsal backlog."),
    "tree_cost_ratio": ("cost_ratio", "Upper bound of the mean code length over the optimum."),
}


class Metrics:
    def __init__(self, node: Node) -> None:
        self._node, self.registry = node, CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        labels = "method", "route", "status"
        requests = self._create_histogram("request", "Request latency.", *labels)
        self._get_request_histogram = cache(requests.labels)
        self._updates = self._create_histogram("update", "Time to train a version.", "kind")
        node.version_listeners.append(self._observe_version)

    def _create_histogram(self, name: str, description: str, *labels: str) -> Histogram:
        name = f"wordgraft_{name}_seconds"
        return Histogram(name, description, labels, registry=self.registry, buckets=_BUCKET_SECONDS)

    def observe_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._get_request_histogram(method, route, status).observe(seconds)

    def _observe_version(self, model: str, version: Version) -> None:
        self._updates.labels(version.kind).observe(version.report.seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Query the database at each scrape, so that a deleted model's series disappear."""
        node = self._node
        yield GaugeMetricFamily("wordgraft_ready", "1 once loaded.", value=node.is_ready)
        try:
            models, depths, is_up = node.models.list_models(), node.tasks.get_queue_depths(), True
        except Unavailable:
            models, depths, is_up = [], {}, False
        yield GaugeMetricFamily("wordgraft_database_up", "1 if it is reachable.", value=is_up)
        queue = GaugeMetricFamily("wordgraft_queue_tasks", "Unfinished tasks.", labels=["model"])
        for model in models:
            queue.add_metric([model.name], depths.get(model.name, 0))
        yield queue
        for name, (attribute, description) in _MODEL_GAUGES.items():
            gauge = GaugeMetricFamily(f"wordgraft_{name}", description, labels=["model"])
            for model in models:
                gauge.add_metric([model.name], getattr(model, attribute))
            yield gauge
