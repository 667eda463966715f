"""The file of MCP servers that REPLAN_MCP names."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from replan.common.text import decoded, printable, typed_json
from replan.plans.errors import Refused
from replan.plans.spec.fields import Filled, quoted
from replan.plans.spec.nodes import Effect
from replan.runtime.settings import SECRET_PREFIX

_SECRET = re.compile(r"\$\{([^}]*)\}")


class Server(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: Literal["stdio", "http", "streamable-http"] | None = None  # other clients want it; here it adds nothing
    command: Filled | None = None
    args: list[str] = []
    env: dict[str, str] = Field(default={}, repr=False)
    url: Annotated[str, Field(pattern="^https?://")] | None = None
    headers: dict[str, str] = Field(default={}, repr=False)
    effects: dict[str, Effect] = {}
    checks: list[str] = []
    queue: Filled | None = None

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError('give it either "command" or "url"')
        if (self.command and self.headers) or (self.url and (self.args or self.env)):
            raise ValueError('"args" and "env" go with "command", and "headers" with "url"')
        for name in self.checks:
            if self.effects.get(name, "none") != "none":
                raise ValueError(f'{quoted(name)} is a check, so it cannot have an effect. Take it out of "effects"')
        return self


class _File(BaseModel):
    servers: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Server] = Field(alias="mcpServers")


def read_servers(path: Path, secrets: Mapping[str, str]) -> dict[str, Server]:
    """Each server by its name, with the secrets filled in."""
    try:
        servers = _File.model_validate(typed_json(decoded(path.read_bytes()))).servers
    except OSError as error:
        raise Refused(f"{path}: the file of MCP servers cannot be read ({error.strerror}). Mend REPLAN_MCP.") from None
    except ValidationError as error:
        problems = [
            f"{path}: {'.'.join(map(str, each['loc'])) or 'the file'}: {each['msg'].removeprefix('Value error, ')}."
            for each in error.errors()[:10]
        ]
        raise Refused(printable("\n".join([*problems, "docs/tools.md shows the file's shape."]))) from None
    except ValueError as error:
        raise Refused(f"{path}: the file of MCP servers is not JSON: {error}.") from None
    for name, server in servers.items():
        for values in (server.env, server.headers):
            for key, value in values.items():
                for secret in _SECRET.findall(value):
                    if secret not in secrets:
                        raise Refused(
                            f'{path}: the server "{name}" uses a secret that this worker lacks. '
                            f"Set {printable(SECRET_PREFIX + secret)}."
                        )
                values[key] = _SECRET.sub(lambda match: secrets[match[1]], value)
    return servers
