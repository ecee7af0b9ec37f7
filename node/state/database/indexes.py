"""Questions put so that an index answers them, however many rows there are."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, UnaryExpression, func, select
from sqlalchemy.sql.operators import custom_op


def unindexed(connection: Connection, column: ColumnElement[Any]) -> ColumnElement[Any]:
    """SQLite keeps no statistics here, so it must be told which of two indexes is the poor one."""
    if connection.dialect.name != "sqlite":
        return column
    return UnaryExpression(column, operator=custom_op("+"), type_=column.type)


def count(connection: Connection, *conditions: Any) -> int:
    return connection.scalar(select(func.count()).where(*conditions)) or 0


def distinct_values(connection: Connection, column: ColumnElement[str], most: int = 200) -> list[str]:
    """One step through the column's index for each value."""
    values: list[str] = []
    while len(values) < most:
        query = select(func.min(column)).where(*([column > values[-1]] if values else []))
        if (value := connection.scalar(query)) is None:
            break
        values.append(value)
    return values
