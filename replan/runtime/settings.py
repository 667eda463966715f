"""Settings: `REPLAN_*` variables, over the same keys in the user's settings file."""

import io
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import platformdirs
from dotenv.parser import parse_stream
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from replan.common.text import decoded
from replan.plans.errors import Refused

PREFIX = "REPLAN_"
SECRET_PREFIX = "REPLAN_SECRET_"
SHORTEST_SECRET = 8
"""A shorter value turns up in ordinary text, where masking it would both spoil the text and give the value away."""

_PATH_LISTS = ("sandbox_paths", "trusted_keys", "workspace_roots")


def _split(separator: str) -> BeforeValidator:
    def split(value: object) -> object:
        return [part.strip() for part in value.split(separator) if part.strip()] if isinstance(value, str) else value

    return BeforeValidator(split)


def _pairs(value: object) -> object:
    if not isinstance(value, str):
        return value
    pairs = [part.partition("=") for part in value.split(",") if part.strip()]
    if not all(name.strip() and sign for name, sign, _ in pairs):
        raise ValueError("write it as QUEUE=NUMBER, with commas between, as in nodes=8,models=2")
    return {name.strip(): number.strip() for name, _, number in pairs}


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


AbsolutePath = Annotated[Path, AfterValidator(lambda path: Path(os.path.abspath(os.path.expanduser(path))))]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Prices(NamedTuple):
    """US dollars for a million tokens."""

    input: NotNegative
    output: NotNegative


class Settings(BaseSettings):
    """Each field is read from `REPLAN_` and its name in capitals. docs/settings.md describes them."""

    model_config = SettingsConfigDict(hide_input_in_errors=True, protected_namespaces=())

    home: AbsolutePath = Field(default_factory=lambda: platformdirs.user_state_path("replan"))
    cache: AbsolutePath = Field(default_factory=lambda: platformdirs.user_cache_path("replan"))

    database_url: str | None = Field(default=None, repr=False)
    temporal_address: str | None = None
    temporal_namespace: str = "default"
    temporal_tls: bool | None = None  # left out, it is on when a certificate or an API key is given
    temporal_ca: AbsolutePath | None = None
    temporal_cert: AbsolutePath | None = None
    temporal_key: AbsolutePath | None = None
    temporal_api_key: SecretStr | None = None
    task_queue: str = "replan"

    model: str = "local"
    model_url: str | None = None
    model_key: SecretStr | None = None
    model_max_tokens: int = Field(default=4096, gt=0)
    model_timeout: Positive = 600
    model_prices: Annotated[Prices | None, _split(",")] = None
    verifiers: str | None = None  # only `replan worker --verifiers` reads it

    tools: Annotated[list[str], _split(",")] = []
    mcp: AbsolutePath | None = None
    sandbox_paths: Annotated[list[AbsolutePath], _split(":")] = []
    workspace_roots: Annotated[list[AbsolutePath], _split(":")] = []
    inline_allow: Annotated[list[str], _split(",")] = ["all"]
    secrets: dict[str, str] = Field(default={}, repr=False)

    console: bool = True  # whether the embedded stack starts one
    console_url: str | None = None
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    webhook_format: Annotated[Literal["json", "slack"], BeforeValidator(_lower)] = "json"

    signing_key: AbsolutePath | None = None  # left out, one is made in the home
    trusted_keys: Annotated[list[AbsolutePath], _split(":")] = []

    queues: Annotated[list[str], _split(","), Field(min_length=1)] = ["nodes", "models"]
    slots: Annotated[dict[str, Annotated[int, Field(gt=0)]], BeforeValidator(_pairs)] = {}
    rates: Annotated[dict[str, Positive], BeforeValidator(_pairs)] = {}
    drain_seconds: NotNegative = 30
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = "info"
    log_format: Annotated[Literal["text", "json"], BeforeValidator(_lower)] = "text"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, InitSettingsSource(settings_cls, _fields({**_read_file(), **os.environ}))

    @field_validator("database_url")
    @classmethod
    def _is_postgres(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"postgres(ql)?(\+\w+)?://", url):
            raise ValueError("write it as postgresql://USER:PASSWORD@HOST/DATABASE")
        return url

    @field_validator("model_url", "webhook_url")
    @classmethod
    def _is_http(cls, url: str | SecretStr | None) -> str | SecretStr | None:
        if url is not None and not _spell(url, "").startswith(("http://", "https://")):
            raise ValueError("it must start with http:// or https://")
        return url

    @field_validator("console_url")
    @classmethod
    def _is_origin(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?/?", url):
            raise ValueError("write it as https://HOST or http://HOST:PORT, with no path")
        return url and url.rstrip("/").lower()

    @field_validator("inline_allow")
    @classmethod
    def _names_rights(cls, words: list[str]) -> list[str]:
        if words == [] or not all(re.fullmatch(r"all|none|network|git|(tool|secret):.+", word) for word in words):
            raise ValueError("write all, none, or a list of network, git, tool:NAME and secret:NAME")
        return words

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        for name, value in self.secrets.items():
            if len(value.strip()) < SHORTEST_SECRET:
                raise ValueError(
                    f"{SECRET_PREFIX}{name} has fewer than {SHORTEST_SECRET} characters, too few to mask safely. "
                    "Use a longer value, or a node's `env` if it is no secret"
                )
        is_signed = self.webhook_secret or (self.webhook_url and self.webhook_format == "json")
        if is_signed and len(self.webhook_secret or "") < 16:
            raise ValueError("REPLAN_WEBHOOK_SECRET signs the webhook: set it to 16 or more random characters")
        if (self.temporal_cert is None) != (self.temporal_key is None):
            raise ValueError("REPLAN_TEMPORAL_CERT and REPLAN_TEMPORAL_KEY go together: set both or neither")
        if self.temporal_tls is False and (self.temporal_ca or self.temporal_cert):
            raise ValueError("REPLAN_TEMPORAL_TLS is off, yet a certificate is set: unset one of them")
        return self

    @property
    def has_local_model(self) -> bool:
        return self.model == "local" and not self.model_url

    @property
    def is_cluster(self) -> bool:
        """Whether both servers are outside."""
        return bool(self.database_url and self.temporal_address)

    @property
    def hidden(self) -> list[Path]:
        """What no command may read."""
        return [self.home, *filter(None, [self.signing_key])]

    def environment(self) -> dict[str, str]:
        """The variables that give another process exactly these settings, if it has no other `REPLAN_*`."""
        variables = {
            PREFIX + name.upper(): _spell(value, ":" if name in _PATH_LISTS else ",")
            for name, value in self
            if name != "secrets" and value is not None
        }
        secrets = {SECRET_PREFIX + name: value for name, value in self.secrets.items()}
        return {**variables, **secrets, "REPLAN_SETTINGS": os.devnull}


def tunnel_name(address: str) -> str:
    """Of the Unix socket in a home that leads to its embedded Temporal."""
    return f"{address.replace('/', '')}.sock"


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problems = [
            (f"{PREFIX}{str(problem['loc'][0]).upper()}: " if problem["loc"] else "")
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        ]
        raise Refused("\n".join(problems)) from None


def is_setting(variable: str) -> bool:
    return variable in variable_names() or variable.startswith(SECRET_PREFIX)


def _spell(value: object, separator: str) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, dict):
        return separator.join(f"{name}={number}" for name, number in value.items())
    return separator.join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def variable_names() -> dict[str, str]:
    """Each with its field."""
    return {PREFIX + field.upper(): field for field in Settings.model_fields if field != "secrets"}


def _fields(variables: dict[str, str]) -> dict[str, Any]:
    """An empty variable is one that is not set, so it also takes back a line of the file."""
    given = {name: value for name, value in variables.items() if value}
    secrets = {name.removeprefix(SECRET_PREFIX): given[name] for name in given if name.startswith(SECRET_PREFIX)}
    return {field: given[name] for name, field in variable_names().items() if name in given} | {"secrets": secrets}


def _read_file() -> dict[str, str]:
    """The current folder is never searched: a cloned repository must not choose the model's URL or the tools."""
    named = os.environ.get("REPLAN_SETTINGS")
    path = Path(named).expanduser() if named else platformdirs.user_config_path("replan") / "settings.env"
    if not named and not os.path.exists(path):
        return {}
    try:
        stream = io.StringIO(decoded(path.read_bytes()), newline=None)
        lines = [line for line in parse_stream(stream) if line.key or line.error]
    except (OSError, UnicodeDecodeError) as error:
        raise Refused(f"{path}: the settings file cannot be read ({error}). Mend it, or REPLAN_SETTINGS.") from None
    variables = {}
    for line in lines:
        text = line.original.string  # which starts with any blank lines before it
        number = line.original.line + text.removesuffix(text.lstrip()).count("\n")
        if line.key is None or line.value is None:
            raise Refused(f"{path}:{number}: write each setting as REPLAN_NAME=value")
        if not is_setting(line.key):
            raise Refused(f"{path}:{number}: {line.key} is not a setting. docs/settings.md lists them.")
        variables[line.key] = line.value
    return variables
