"""Where an MCP server is, and what it is given."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike

from sureloop.tools.headers import checked
from sureloop.tools.masks import Masks, check_not_secret

USER = "{user}"


@dataclass(frozen=True, repr=False)
class Server:
    command: Sequence[str | PathLike[str]] | None = None
    cwd: str | PathLike[str] | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    not_secret: Collection[str] = ()
    # Whose session it is. The one that only lists the tools is nobody's.
    user_id: str | None = None

    def __post_init__(self) -> None:
        """No message here quotes a value."""
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` or `url`")
        if self.url is None:
            if isinstance(self.command, str) or not self.command:
                raise ValueError('`command` is a list, such as ["uvx", "mcp-server-time"]')
            if self.headers:
                raise ValueError("`headers` go with `url`. Give a command `env`")
        elif not re.match(r"https?://[^\s/]\S*\Z", self.url):
            raise ValueError("`url` starts with http:// or https://, and has no spaces")
        elif self.env or self.cwd:
            raise ValueError("`env` and `cwd` go with `command`. Give a URL `headers`")
        for name, value in self.env.items():
            if not isinstance(value, str):
                raise ValueError(f"the value of {name} is {type(value).__name__}, and must be a string")
        checked(self.headers)
        check_not_secret(self.not_secret)

    @property
    def names_the_user(self) -> bool:
        parts = [*(self.command or ()), self.cwd, self.url, *self.env.values(), *self.headers.values()]
        return any(USER in str(part) for part in parts)

    def filled(self, text: object) -> str:
        """A user's id may hold any character, so a path or an argument gets its hash."""
        if self.user_id is None:
            return str(text).replace(USER, "nobody")
        return str(text).replace(USER, hashlib.sha256(self.user_id.encode()).hexdigest()[:32])

    @cached_property
    def masks(self) -> Masks:
        named = [*self.env.items(), *self.headers.items()]
        return Masks(named, map(str, (self.command or ())[1:]), self.url or "", self.not_secret)
