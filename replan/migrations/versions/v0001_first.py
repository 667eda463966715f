"""The first schema."""

from alembic import op

revision = "0001"
down_revision = None

_NOW = "timestamptz NOT NULL DEFAULT now()"

_STATEMENTS = [
    f"""CREATE TABLE runs (
        id text COLLATE "C" PRIMARY KEY, seq bigint NOT NULL, head text NOT NULL, status text NOT NULL,
        data jsonb NOT NULL, created_at {_NOW}, updated_at {_NOW}, held_at timestamptz,
        CONSTRAINT runs_status_known
            CHECK (status IN ('running', 'waiting', 'paused', 'accepted', 'failed', 'cancelled'))
    ) WITH (fillfactor = 50)""",
    """CREATE FUNCTION announce_status() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_notify('replan_status', NEW.id);
        RETURN NULL;
    END $$""",
    """CREATE TRIGGER runs_announce_status AFTER UPDATE ON runs
        FOR EACH ROW WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION announce_status()""",
    "CREATE INDEX runs_by_age ON runs (created_at)",
    "CREATE INDEX runs_by_status ON runs (status, created_at)",
    """CREATE TABLE tasks (
        run_id text COLLATE "C" PRIMARY KEY, goal text NOT NULL, setup jsonb NOT NULL, task text NOT NULL)""",
    """CREATE TABLE commits (
        run_id text COLLATE "C", seq bigint, revision integer NOT NULL, records text NOT NULL,
        PRIMARY KEY (run_id, seq))""",
    """CREATE VIEW records AS
        SELECT DISTINCT ON (run_id, kind.key, record.key)
            run_id, kind.key AS kind, record.key AS id, record.value AS data
        FROM commits, jsonb_each(records::jsonb) kind, jsonb_each(kind.value) record
        ORDER BY run_id, kind.key, record.key, seq DESC""",
    """CREATE VIEW nodes AS
        SELECT run_id, id, coalesce(data ->> 'state', 'pending') AS state, data FROM records
        WHERE kind = 'nodes' AND data <> 'null'""",
    """CREATE VIEW edges AS
        SELECT run_id, id AS node, parent FROM records, jsonb_array_elements_text(data -> 'needs') parent
        WHERE kind = 'definitions'""",
    """CREATE TABLE escalations (
        run_id text COLLATE "C", id text COLLATE "C", seq bigint NOT NULL, data jsonb NOT NULL, open boolean NOT NULL,
        PRIMARY KEY (run_id, id))""",
    "CREATE INDEX escalations_by_id ON escalations (id)",
    "CREATE INDEX escalations_open ON escalations (run_id) WHERE open",
    """CREATE TABLE events (
        run_id text COLLATE "C", seq bigint, kind text NOT NULL, node text COLLATE "C", body text NOT NULL,
        hash text NOT NULL, PRIMARY KEY (run_id, seq))""",
    """CREATE FUNCTION refuse_rewriting_events() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF TG_OP = 'DELETE' AND current_setting('replan.retention', true) = 'on' THEN
            RETURN NULL;
        END IF;
        RAISE EXCEPTION 'events are append-only';
    END $$""",
    """CREATE TRIGGER events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
        FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewriting_events()""",
    'CREATE TABLE heads (run_id text COLLATE "C", seq bigint, signed text NOT NULL, PRIMARY KEY (run_id, seq))',
    f'CREATE TABLE outbox (run_id text COLLATE "C", seq bigint, created_at {_NOW}, PRIMARY KEY (run_id, seq))',
    f'CREATE TABLE blobs (digest text COLLATE "C" PRIMARY KEY, content bytea NOT NULL, used_at {_NOW})',
    f'CREATE TABLE workers (id text COLLATE "C" PRIMARY KEY, holding jsonb NOT NULL, seen_at {_NOW})',
    f'CREATE TABLE stored_tasks (digest text COLLATE "C" PRIMARY KEY, stored_at {_NOW}, held_at timestamptz)',
    f"""CREATE TABLE tokens (
        digest text COLLATE "C" PRIMARY KEY, name text COLLATE "C" NOT NULL UNIQUE, role text NOT NULL,
        created_at {_NOW})""",
    """CREATE TABLE logins (
        digest text COLLATE "C" PRIMARY KEY, name text COLLATE "C" NOT NULL, role text NOT NULL,
        token text COLLATE "C" REFERENCES tokens (digest) ON DELETE CASCADE, expires_at timestamptz NOT NULL)""",
    f"""CREATE TABLE notices (
        run_id text COLLATE "C", seq bigint, tries integer NOT NULL DEFAULT 0, due_at {_NOW}, created_at {_NOW},
        PRIMARY KEY (run_id, seq))""",
    'CREATE TABLE tools (name text COLLATE "C" PRIMARY KEY, data jsonb NOT NULL)',
    'CREATE TABLE strategies (name text COLLATE "C" PRIMARY KEY, data jsonb NOT NULL)',
]


def upgrade() -> None:
    for statement in _STATEMENTS:
        op.execute(statement)
