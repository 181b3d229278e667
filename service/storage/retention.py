"""The policy that decides which versions of a model are retained."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain, zip_longest
from typing import NamedTuple

from .repositories.versions import VersionLink

MAX_USED_VERSIONS = 32
USE_PERIOD = timedelta(days=7)  # retention period after a version's last explicit request
_INTERVALS = (timedelta(days=1), 30), (timedelta(hours=1), 24)  # (interval, interval count)


class RetentionPolicy(NamedTuple):
    recent_count: int  # the newest versions that are not rehearsals
    history_bytes: int  # the file size that the hourly and daily versions may add


def select_versions(
    history: Mapping[int, VersionLink],
    policy: RetentionPolicy,
    required: Collection[int],
    now: datetime,
) -> tuple[set[int], set[int]]:
    """Return the versions to retain, and the versions whose files are needed to load them."""
    listed = sorted((number for number, link in history.items() if link.retained), reverse=True)
    rehearsals = [number for number in listed if history[number].kind == "rehearsal"]
    others = [number for number in listed if history[number].kind != "rehearsal"]
    retained = {*others[: policy.recent_count], *rehearsals[: max(1, policy.recent_count // 5)]}
    retained |= {number for number in listed if history[number].keep or number in required}
    retained |= _select_used(history, listed, now)

    needed: set[int] = set()
    for number in retained:
        needed.update(list(_iterate_chain(history, number, needed)))
    free_bytes = policy.history_bytes
    for number in _select_by_age(history, listed, now) if free_bytes else ():
        additional = list(_iterate_chain(history, number, needed))
        if (size := sum(history[each].size for each in additional)) <= free_bytes:
            free_bytes -= size
            retained.add(number)
            needed.update(additional)
    return retained, needed


def _iterate_chain(
    history: Mapping[int, VersionLink], number: int, known: set[int]
) -> Iterator[int]:
    """Yield `number` and its ancestors, as far as a checkpoint or a version in `known`."""
    while number in history and number not in known:
        yield number
        if history[number].checkpoint:
            return
        number = history[number].parent


def _select_used(history: Mapping[int, VersionLink], listed: list[int], now: datetime) -> set[int]:
    last_used = {
        number: time
        for number in listed
        if (time := history[number].last_used) and time > now - USE_PERIOD
    }
    # Half are selected by duration of use, so that a client that pins each version once does not
    # evict a version that another client has been using for days.
    by_duration = sorted(last_used, key=lambda n: last_used[n] - history[n].created, reverse=True)
    longest_used, remaining = (
        by_duration[: MAX_USED_VERSIONS // 2],
        by_duration[MAX_USED_VERSIONS // 2 :],
    )
    by_recency = sorted(remaining, key=last_used.__getitem__, reverse=True)
    return {*longest_used, *by_recency[: MAX_USED_VERSIONS // 2]}


def _select_by_age(
    history: Mapping[int, VersionLink], listed: list[int], now: datetime
) -> list[int]:
    """Return the last version of each recent day and hour: newest first, alternating."""
    series = []
    for length, count in _INTERVALS:
        seconds, last_versions = length.total_seconds(), dict[float, int]()
        for number in listed:
            age = now.timestamp() // seconds - history[number].created.timestamp() // seconds
            # The newest version before the window is the one that served at its start.
            last_versions.setdefault(min(age, count), number)
        series.append(last_versions.values())
    return [number for number in chain.from_iterable(zip_longest(*series)) if number]
