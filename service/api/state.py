"""Accessors of the application's state and of each request's.

FastAPI spends tens of microseconds on each `Depends`, so handlers call these directly.
"""

from dataclasses import dataclass

from fastapi import Request

from ..node import Node
from .access import Authorizer
from .budget import MemoryBudget, Reservation
from .metrics import Metrics


@dataclass(frozen=True)
class AppState:
    node: Node
    authorizer: Authorizer
    metrics: Metrics
    memory_budget: MemoryBudget
    download_budget: MemoryBudget  # the part of memory_budget that slow downloads may hold


def get_app_state(request: Request) -> AppState:
    return request.scope["app"].state


def get_node(request: Request) -> Node:
    return get_app_state(request).node


def get_reservation(request: Request) -> Reservation:
    return request.scope["reservation"]
