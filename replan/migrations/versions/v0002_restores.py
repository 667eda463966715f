"""What is needed to notice a restore, and an id that is used again after pruning."""

from alembic import op

revision = "0002"
down_revision = "0001"

# The tables may exist already: a dump of the first schema that is loaded with `--clean` does not drop them.
_STATEMENTS = [
    """CREATE TABLE IF NOT EXISTS identities (
        number bigint PRIMARY KEY, mark text NOT NULL, facts jsonb NOT NULL,
        restored_at double precision NOT NULL, ids_unknown_until double precision NOT NULL)""",
    'CREATE TABLE IF NOT EXISTS pruned_ids (id text COLLATE "C" PRIMARY KEY)',
]


def upgrade() -> None:
    for statement in _STATEMENTS:
        op.execute(statement)
