"""Multi-row inserts. Rows reach the driver as tuples, which is much faster than dicts."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import sqlalchemy as sa

RowValues = Sequence[Sequence[Any]]


class BulkInserter:
    def __init__(self, table: sa.Table, *column_names: str) -> None:
        """Each row has one value per name in `column_names`, or by default per column."""
        self._columns = [table.c[name] for name in column_names] or list(table.c)
        self._target = f"{table.name} ({', '.join(column.name for column in self._columns)})"

    def insert_rows(self, connection: sa.Connection, rows: RowValues) -> None:
        if not rows:
            return
        rows = self._convert_values(connection.dialect, rows)
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql(self._build_statement(connection, 1), rows)
            return
        driver: Any = connection.connection.driver_connection
        try:
            with driver.cursor() as cursor, cursor.copy(f"COPY {self._target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        except driver.OperationalError as error:
            raise sa.exc.OperationalError("COPY", None, error) from error

    def insert_returning_ids(self, connection: sa.Connection, rows: RowValues) -> list[int]:
        """Insert at most a few thousand rows, and return their ids in the order of `rows`."""
        if not rows:
            return []
        values = tuple(chain.from_iterable(self._convert_values(connection.dialect, rows)))
        statement = f"{self._build_statement(connection, len(rows))} RETURNING id"
        # Ids are assigned in row order, but RETURNING does not guarantee that order.
        return sorted(row[0] for row in connection.exec_driver_sql(statement, values).all())

    def _build_statement(self, connection: sa.Connection, row_count: int) -> str:
        placeholder = "?" if connection.dialect.name == "sqlite" else "%s"
        row = f"({', '.join([placeholder] * len(self._columns))})"
        return f"INSERT INTO {self._target} VALUES {', '.join([row] * row_count)}"

    def _convert_values(self, dialect: sa.Dialect, rows: RowValues) -> RowValues:
        """Convert datetimes and JSON, which the drivers do not accept directly."""
        columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
        for index, column in enumerate(self._columns):
            if isinstance(column.type, sa.JSON | sa.TypeDecorator) and any(columns[index]):
                convert: Any = column.type.dialect_impl(dialect).bind_processor(dialect)
                columns[index] = [value and convert(value) for value in columns[index]]
        return list(zip(*columns, strict=True))
