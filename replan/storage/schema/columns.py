"""What the tables' declarations share."""

from typing import Any, get_args

import sqlalchemy as sa

metadata = sa.MetaData(naming_convention={"fk": "%(table_name)s_%(column_0_N_name)s_fkey"})

# Byte order, not a language's: it is faster, and lets an index serve a search by prefix.
Name = sa.Text(collation="C")
Time = sa.DateTime(timezone=True)


def now(name: str) -> sa.Column[Any]:
    return sa.Column(name, Time, nullable=False, server_default=sa.func.now())


def held_at() -> sa.Column[Any]:
    """When it was last asked for by someone who was about to refer to its blobs. Retention spares it for a while."""
    return sa.Column("held_at", Time)


def run_id() -> sa.Column[str]:
    return sa.Column("run_id", Name, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)


def record(name: str = "record") -> sa.Column[Any]:
    """The whole record that the engine loads. It is `json`, as `jsonb` would reorder the keys of users' values."""
    return sa.Column(name, sa.JSON, nullable=False)


def one_of(table: str, column: str, literal: object) -> sa.CheckConstraint:
    """A constraint that holds a column to the values of a `Literal` type."""
    return sa.CheckConstraint(sa.column(column).in_(get_args(literal)), name=f"{table}_{column}_known")
