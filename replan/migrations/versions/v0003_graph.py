"""The plan as a typed graph: tables in place of the views, filled from each run's commits and events.

No commit and no event is rewritten, so every trail verifies as before.
"""

from alembic import op
from sqlalchemy import text

revision = "0003"
down_revision = "0002"

_NAME = 'text COLLATE "C"'
_AUTHORS = "'user', 'model', 'operator'"
_STATES = "'pending', 'ready', 'executing', 'verified', 'failed', 'invalidated', 'skipped'"
_EFFECTS = "'none', 'undoable', 'irreversible'"


def _known(table: str, column: str, values: str) -> str:
    return f"CONSTRAINT {table}_{column}_known CHECK ({column} IN ({values}))"


def _tables(generated: str) -> list[str]:
    return [
        "DROP VIEW nodes, edges",
        f"""CREATE TABLE nodes (
            run_id {_NAME}, id {_NAME}, state text NOT NULL, author text NOT NULL, attempts integer NOT NULL,
            started_at timestamptz, ended_at timestamptz, record json NOT NULL, position integer NOT NULL,
            effect text NOT NULL, copy_of {_NAME}, serves {_NAME}, definition json NOT NULL,
            data jsonb GENERATED ALWAYS AS (record::jsonb) {generated},
            PRIMARY KEY (run_id, id),
            {_known("nodes", "state", _STATES)},
            {_known("nodes", "author", _AUTHORS)}, {_known("nodes", "effect", _EFFECTS)},
            CONSTRAINT nodes_attempts_counted CHECK (attempts >= 0))""",
        "CREATE INDEX nodes_failed ON nodes (ended_at) WHERE state = 'failed'",
        f"""CREATE TABLE edges (
            run_id {_NAME}, node {_NAME}, parent {_NAME}, PRIMARY KEY (run_id, node, parent),
            CONSTRAINT edges_no_loop CHECK (node <> parent))""",
        "CREATE INDEX edges_by_parent ON edges (run_id, parent)",
        f"""CREATE TABLE revisions (
            run_id {_NAME}, number integer, node {_NAME} NOT NULL, reason text NOT NULL, approved boolean NOT NULL,
            record json NOT NULL, PRIMARY KEY (run_id, number),
            CONSTRAINT revisions_after_first CHECK (number >= 2))""",
        f"""CREATE TABLE attempts (
            run_id {_NAME}, seq bigint, node {_NAME} NOT NULL, number integer NOT NULL, author text,
            outcome text NOT NULL, started_at timestamptz, ended_at timestamptz NOT NULL, how text, failure text,
            summary text, PRIMARY KEY (run_id, seq),
            {_known("attempts", "author", _AUTHORS)}, {_known("attempts", "outcome", "'verified', 'failed'")},
            {_known("attempts", "how", "'reused', 'reconciled', 'override'")},
            {_known("attempts", "failure", "'precondition', 'postcondition', 'invariant', 'quarantined'")},
            CONSTRAINT attempts_failure_given CHECK ((outcome = 'failed') = (failure IS NOT NULL)))""",
        "CREATE INDEX attempts_failed ON attempts (ended_at) WHERE outcome = 'failed'",
        f"""CREATE TABLE effects (
            run_id {_NAME}, node {_NAME}, effect text NOT NULL, status text NOT NULL, sent_at timestamptz NOT NULL,
            undo_due boolean NOT NULL, record json NOT NULL, PRIMARY KEY (run_id, node),
            {_known("effects", "effect", _EFFECTS)},
            {_known("effects", "status", "'absent', 'intended', 'done', 'failed', 'unknown', 'undoing', 'undone'")})""",
        f"""CREATE TABLE quarantine (
            run_id {_NAME}, signature {_NAME}, node {_NAME} NOT NULL, summary text NOT NULL, record json NOT NULL,
            PRIMARY KEY (run_id, signature), CONSTRAINT quarantine_signature_whole CHECK (length(signature) = 64))""",
        f"""CREATE TABLE model_calls (
            run_id {_NAME}, id {_NAME}, node {_NAME} NOT NULL, purpose text NOT NULL, status text NOT NULL,
            tries integer NOT NULL, model text, sent_at timestamptz, ended_at timestamptz,
            input_tokens bigint NOT NULL, output_tokens bigint NOT NULL, tokens bigint NOT NULL,
            verifier_tokens bigint NOT NULL, usd double precision NOT NULL, priced boolean NOT NULL,
            record json NOT NULL, PRIMARY KEY (run_id, id),
            {_known("model_calls", "purpose", "'search', 'repair', 'bridge', 'score'")},
            {_known("model_calls", "status", "'due', 'sent', 'answered', 'failed', 'refused', 'dropped'")},
            CONSTRAINT model_calls_amounts_counted CHECK (tokens >= 0 AND verifier_tokens >= 0 AND usd >= 0))""",
        f"""CREATE TABLE candidates (
            run_id {_NAME}, id {_NAME}, node {_NAME} NOT NULL, search bigint NOT NULL, status text NOT NULL,
            record json NOT NULL, PRIMARY KEY (run_id, id))""",
        f"CREATE TABLE messages (run_id {_NAME}, name {_NAME}, record json NOT NULL, PRIMARY KEY (run_id, name))",
        """ALTER TABLE runs ADD COLUMN last_event_at timestamptz, ADD COLUMN nodes_seq bigint,
            ADD CONSTRAINT runs_nodes_exact_at_rest CHECK (nodes_seq IS NULL OR status = 'running')""",
        # With no default, so that a process of format 1 that still runs cannot commit and leave the tables behind.
        "ALTER TABLE commits ADD COLUMN format smallint NOT NULL DEFAULT 1",
        "ALTER TABLE commits ALTER COLUMN format DROP DEFAULT",
    ]


# `j` is a record as jsonb, to take columns from, and `record` is its exact text. The first schema let in rows that
# belong to no run, and text that is no JSON. Those are left out, and an audit of such a run says so.
_SOURCES = [
    """CREATE FUNCTION pg_temp.as_object(given text) RETURNS jsonb LANGUAGE plpgsql AS $$
    DECLARE parsed jsonb;
    BEGIN
        parsed := given::jsonb;
        RETURN CASE WHEN jsonb_typeof(parsed) = 'object' THEN parsed END;
    EXCEPTION WHEN invalid_text_representation THEN
        RETURN NULL;
    END $$""",
    f"""CREATE TEMPORARY TABLE latest ON COMMIT DROP AS
        SELECT *, record::jsonb AS j FROM (
            SELECT DISTINCT ON (run_id, kind, id) run_id, kinds.key::{_NAME} AS kind, each.key::{_NAME} AS id,
                each.value AS record
            FROM (
                SELECT * FROM commits
                WHERE run_id IN (SELECT id FROM runs) AND pg_temp.as_object(records) IS NOT NULL OFFSET 0
            ) readable, json_each(records::json) kinds, json_each(kinds.value) each
            ORDER BY run_id, kind, id, seq DESC
        ) versions WHERE json_typeof(record) = 'object'""",
    """CREATE TEMPORARY TABLE told ON COMMIT DROP AS
        SELECT run_id, seq, kind, node, pg_temp.as_object(body) AS j FROM events
        WHERE run_id IN (SELECT id FROM runs) AND kind IN (
            'node.verified', 'node.failed', 'node.fault', 'model.asked', 'model.answered', 'model.lost')""",
    # A step's own call had no record, so it is made from its events. One that was in flight is lost with its worker.
    """INSERT INTO latest SELECT run_id, 'calls', id, j::json, j FROM (
        SELECT run_id, node || '@' || (asked ->> 'seq') AS id, jsonb_strip_nulls(jsonb_build_object(
            'node', node, 'request', asked -> 'prompt', 'purpose', asked -> 'want', 'model', asked -> 'model',
            'sent_at', asked -> 'at', 'ended_at', answered -> 'at', 'reply', answered -> 'reply',
            'status', CASE WHEN answered IS NOT NULL THEN 'answered' WHEN unbilled THEN 'failed' ELSE 'dropped' END,
            'spent', CASE WHEN answered IS NOT NULL THEN (answered -> 'used') || '{"model_calls": 1}'
                WHEN NOT unbilled THEN asked -> 'reserved' END)) AS j
        FROM (
            SELECT run_id, node,
                (array_agg(j) FILTER (WHERE kind = 'model.asked'))[1] AS asked,
                (array_agg(j) FILTER (WHERE kind = 'model.answered'))[1] AS answered,
                bool_or(kind = 'node.fault') AND NOT bool_or(kind = 'model.lost') AS unbilled
            FROM (
                SELECT *, count(*) FILTER (WHERE kind = 'model.asked')
                    OVER (PARTITION BY run_id, node ORDER BY seq) AS call
                FROM told WHERE kind NOT IN ('node.verified', 'node.failed') AND j -> 'call' IS NULL
            ) numbered WHERE call > 0 GROUP BY run_id, node, call
        ) calls
    ) made""",
    "ANALYZE latest",
]


def _time(value: str) -> str:
    return f"to_timestamp(({value})::float8)"


def _amount(name: str, kind: str = "bigint") -> str:
    return f"coalesce((j -> 'spent' ->> '{name}')::numeric, 0)::{kind}"


_ROWS = [
    f"""INSERT INTO nodes
        SELECT run_id, id, coalesce(n.j ->> 'state', 'pending'),
            coalesce(n.j ->> 'author', CASE WHEN d.j -> 'spec' -> 'generate' IS NOT NULL THEN 'model' END,
                d.j ->> 'author', 'user'),
            coalesce((n.j ->> 'attempts')::integer, 0), {_time("n.j ->> 'started_at'")}, {_time("n.j ->> 'ended_at'")},
            n.record, (d.j ->> 'position')::integer, coalesce(d.j -> 'spec' ->> 'effect', 'none'),
            d.j ->> 'copy_of', d.j ->> 'serves', d.record
        FROM latest n JOIN latest d USING (run_id, id) WHERE n.kind = 'nodes' AND d.kind = 'definitions'""",
    "ANALYZE nodes",
    """INSERT INTO edges SELECT DISTINCT d.run_id, d.id, parent
        FROM nodes d, json_array_elements_text(definition -> 'needs') parent
        WHERE EXISTS (SELECT FROM nodes p WHERE p.run_id = d.run_id AND p.id = parent)""",
    """INSERT INTO revisions
        SELECT run_id, id::integer, j ->> 'node', j ->> 'reason', coalesce((j ->> 'approved')::boolean, false), record
        FROM latest WHERE kind = 'revisions'""",
    f"""INSERT INTO attempts
        SELECT run_id, seq, node, (j ->> 'attempt')::integer, j ->> 'author', split_part(kind, '.', 2), NULL,
            {_time("j ->> 'at'")}, j ->> 'how', j -> 'failure' ->> 'kind', j -> 'failure' ->> 'summary'
        FROM told WHERE kind IN ('node.verified', 'node.failed') AND j IS NOT NULL""",
    f"""INSERT INTO effects
        SELECT run_id, id, j ->> 'effect', j ->> 'status', {_time("j ->> 'at'")},
            coalesce((j ->> 'undo_due')::boolean, false), record
        FROM latest WHERE kind = 'effects'""",
    """INSERT INTO quarantine
        SELECT run_id, id, j ->> 'node', j ->> 'summary', record FROM latest WHERE kind = 'quarantine'""",
    f"""INSERT INTO model_calls
        SELECT run_id, id, j ->> 'node', coalesce(j ->> 'purpose', 'search'), coalesce(j ->> 'status', 'due'),
            coalesce((j ->> 'tries')::integer, 1), j ->> 'model', {_time("nullif((j ->> 'sent_at')::float8, 0)")},
            {_time("j ->> 'ended_at'")}, {_amount("input_tokens")}, {_amount("output_tokens")}, {_amount("tokens")},
            {_amount("verifier_tokens")}, {_amount("usd", "float8")}, {_amount("unpriced")} = 0, record
        FROM latest WHERE kind = 'calls'""",
    """INSERT INTO candidates
        SELECT run_id, id, j ->> 'node', (j ->> 'search')::bigint, coalesce(j -> 'entry' ->> 'status', 'pending'),
            record
        FROM latest WHERE kind = 'candidates'""",
    "INSERT INTO messages SELECT run_id, id, record FROM latest WHERE kind = 'messages'",
    f"""UPDATE runs SET
        created_at = coalesce({_time("data ->> 'created_at'")}, created_at),
        last_event_at = coalesce((SELECT {_time("pg_temp.as_object(body) ->> 'at'")} FROM events
            WHERE run_id = runs.id AND seq = runs.seq), updated_at)""",
    "ALTER TABLE runs ALTER COLUMN last_event_at SET NOT NULL",
]

_OF_A_RUN = [
    *("nodes", "revisions", "attempts", "effects", "quarantine", "model_calls", "candidates", "messages"),
    *("tasks", "commits", "escalations", "heads", "outbox", "notices"),
]


def _constrain(table: str, name: str, rule: str) -> str:
    """Add a constraint. If an old row breaks it, that row is kept, and the constraint binds only new ones."""
    return f"""DO $$ BEGIN
        ALTER TABLE {table} ADD CONSTRAINT {name} {rule};
    EXCEPTION WHEN integrity_constraint_violation OR invalid_text_representation THEN
        ALTER TABLE {table} ADD CONSTRAINT {name} {rule} NOT VALID;
    END $$"""


def _constraints() -> list[str]:
    to_run = "FOREIGN KEY (run_id) REFERENCES runs (id) ON DELETE CASCADE"
    to_node = "FOREIGN KEY (run_id, {}) REFERENCES nodes (run_id, id) ON DELETE CASCADE"
    return [
        *(_constrain(table, f"{table}_run_id_fkey", to_run) for table in _OF_A_RUN),
        *(_constrain("edges", f"edges_run_id_{end}_fkey", to_node.format(end)) for end in ("node", "parent")),
        _constrain("commits", "commits_records_json", "CHECK (json_typeof(records::json) = 'object')"),
    ]


def upgrade() -> None:
    connection = op.get_bind()
    version = connection.execute(text("SELECT current_setting('server_version_num')::integer")).scalar_one()
    generated = "VIRTUAL" if version >= 180000 else "STORED"  # a virtual column costs nothing until it is read
    for statement in [*_tables(generated), *_SOURCES, *_ROWS, *_constraints(), "DROP FUNCTION pg_temp.as_object"]:
        connection.exec_driver_sql(statement)
