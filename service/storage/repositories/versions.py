"""The `versions` table: each version's report, ancestry and weight files."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from wordgraft.core.report import Report

from ...errors import UnknownVersion
from ...schemas.records import Page, Version
from ..database import count_rows, split_parameters
from ..tables import models, versions

_INSERT = versions.insert()
_LINKS = sa.select(
    versions.c.number,
    versions.c.parent,
    versions.c.checkpoint,
    versions.c.delta,
    versions.c.kind,
    versions.c.keep,
    versions.c.retained,
    versions.c.created,
    versions.c.last_used,
    versions.c.size,
).where(versions.c.model_id == sa.bindparam("model"), versions.c.number > sa.bindparam("after"))


class VersionLink(NamedTuple):
    parent: int
    checkpoint: str | None
    delta: str | None
    kind: str
    keep: bool
    retained: bool
    created: datetime
    last_used: datetime | None
    size: int


@dataclass(frozen=True)
class Ancestry:
    """The versions in effect at version `number`: all up to it, except those rolled back."""

    number: int
    undone: list[list[int]]  # inclusive ranges

    def __contains__(self, version: int | None) -> bool:
        if version is None or version > self.number:
            return False
        return not any(first <= version <= last for first, last in self.undone)

    def roll_back(self, target: Ancestry) -> Ancestry:
        """Return the ancestry of the version that follows this one and restores `target`."""
        skipped = [[target.number + 1, self.number]] if target.number < self.number else []
        return Ancestry(self.number + 1, target.undone + skipped)

    def find_first_difference(self, other: Ancestry) -> int:
        """Return a version number below which both ancestries are equal."""
        ranges = set(map(tuple, self.undone)) ^ set(map(tuple, other.undone))
        return min([self.number + 1, other.number + 1, *(first for first, _ in ranges)])


def _match_version(model_id: int, number: int) -> sa.ColumnElement[bool]:
    return (versions.c.model_id == model_id) & (versions.c.number == number)


def _build_version(row: sa.Row) -> Version:
    report = msgspec.convert(row.report, Report)
    return Version(row.number, row.parent, row.kind, row.created, row.keep, report)


def _get_retained_row(connection: sa.Connection, model_id: int, number: int) -> sa.Row:
    query = sa.select(versions).where(_match_version(model_id, number), versions.c.retained)
    row = connection.execute(query).first()
    if row is None:
        raise UnknownVersion(number)
    return row


def get_version(connection: sa.Connection, model_id: int, number: int) -> Version:
    """Raises UnknownVersion unless the version is retained."""
    return _build_version(_get_retained_row(connection, model_id, number))


def get_ancestry(connection: sa.Connection, model_id: int, number: int) -> Ancestry:
    """Raises UnknownVersion unless the version is retained, or is 0 for an empty model."""
    undone = _get_retained_row(connection, model_id, number).undone if number else []
    return Ancestry(number, undone)


def list_versions(
    connection: sa.Connection, model_id: int, offset: int, limit: int
) -> Page[Version]:
    query = sa.select(versions).where(versions.c.model_id == model_id, versions.c.retained)
    rows = connection.execute(query.order_by(versions.c.number.desc()).offset(offset).limit(limit))
    return Page([_build_version(row) for row in rows], count_rows(connection, query))


def get_history(connection: sa.Connection, model_id: int, after: int = 0) -> dict[int, VersionLink]:
    """Return the versions above `after` by number, including those that only complete a chain."""
    rows = connection.execute(_LINKS, {"model": model_id, "after": after})
    return {number: VersionLink(*columns) for number, *columns in rows}


def list_blob_names(connection: sa.Connection, model_id: int) -> set[str]:
    links = get_history(connection, model_id).values()
    return {name for link in links for name in (link.checkpoint, link.delta) if name}


def add_version(connection: sa.Connection, model_id: int, version: Version, **columns: Any) -> None:
    values = {
        "model_id": model_id,
        "number": version.version,
        "parent": version.parent,
        "kind": version.kind,
        "created": version.created,
        "report": msgspec.to_builtins(version.report),
    }
    connection.execute(_INSERT, values | columns)


def _update_version(connection: sa.Connection, model_id: int, number: int, **values: Any) -> None:
    connection.execute(versions.update().where(_match_version(model_id, number)).values(values))


def add_checkpoint(
    connection: sa.Connection, model_id: int, number: int, name: str, size: int
) -> None:
    _update_version(connection, model_id, number, checkpoint=name, size=versions.c.size + size)


def set_keep(connection: sa.Connection, model_id: int, number: int, keep: bool) -> Version:
    # Retention locks the same row, so it cannot drop the version between these statements.
    model_row = sa.select(models.c.id).where(models.c.id == model_id)
    connection.execute(model_row.with_for_update(key_share=True))
    _update_version(connection, model_id, number, keep=keep)
    return get_version(connection, model_id, number)


def record_usage(connection: sa.Connection, times: Mapping[tuple[int, int], datetime]) -> None:
    """Store the last access time of versions. `times` is keyed by model id and version."""
    for (model_id, number), time in times.items():
        _update_version(connection, model_id, number, last_used=time)


def list_retained_ancestries(connection: sa.Connection, model_id: int) -> list[Ancestry]:
    query = sa.select(versions.c.number, versions.c.undone).order_by(versions.c.number)
    rows = connection.execute(query.where(versions.c.model_id == model_id, versions.c.retained))
    return [Ancestry(*row) for row in rows]


def delete_versions_from(connection: sa.Connection, model_id: int, first: int) -> None:
    is_selected = (versions.c.model_id == model_id) & (versions.c.number >= first)
    connection.execute(versions.delete().where(is_selected))


def retire_versions(
    connection: sa.Connection,
    model_id: int,
    history: Mapping[int, VersionLink],
    retained: Collection[int],
    needed: Collection[int],
) -> None:
    """Delete the versions of `history` that are not `needed`, and hide those not `retained`."""
    in_model = versions.c.model_id == model_id
    for chunk in split_parameters([number for number in history if number not in needed]):
        connection.execute(versions.delete().where(in_model, versions.c.number.in_(chunk)))
    for chunk in split_parameters([n for n in needed if history[n].retained and n not in retained]):
        hidden = versions.update().where(in_model, versions.c.number.in_(chunk))
        connection.execute(hidden.values(retained=False))
