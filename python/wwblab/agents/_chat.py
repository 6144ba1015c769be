"""A language model as an agent: where it is reached, and with which fields."""

import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from wwblab._extras import require
from wwblab.agents._turns import CAP_NAMES
from wwblab.episodes import Tools
from wwblab.episodes._secrets import public_fields, public_url

_RESERVED = ("model", "messages", "input", "tools")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+")  # A token, in the words of RFC 9110.


@dataclass(frozen=True)
class ChatAgent:
    """A model behind an OpenAI-compatible endpoint.

    The runner adapts to the endpoint's answers: it lowers or renames the output cap, and moves to
    the Responses API or to a stream for a model that needs it.

    Parameters
    ----------
    model : str
        The model's name at the endpoint.
    base_url : str
        The endpoint, such as ``http://localhost:8080/v1``.
    api_key_env : str
        The environment variable that holds the key. A local server needs none.
    request : mapping
        More fields for each request, such as ``{"temperature": 0}``. As in OpenAI's SDK,
        ``extra_headers`` and ``extra_query`` are sent beside the body. They are never recorded.
    api : str
        ``"chat"`` or ``"responses"``. With ``"auto"``, the endpoint's answers decide.
    retries : int
        How often to repeat a request that the provider failed.
    timeout : float
        The seconds to wait for one whole reply.
    """

    model: str
    base_url: str = field(repr=False)
    _: KW_ONLY
    api_key_env: str = "OPENAI_API_KEY"
    request: Mapping[str, Any] = field(default_factory=dict, repr=False)
    api: str = "auto"
    retries: int = 3
    timeout: float = 600

    def __post_init__(self) -> None:
        require("agents", "httpx2", "anyio")
        if not _is_address(self.base_url):
            raise ValueError("the base URL must look like http://localhost:8080/v1")
        if self.retries < 0 or not self.timeout > 0:
            raise ValueError("retries must be at least 0, and the request timeout above 0")
        if self.api not in ("auto", "chat", "responses"):
            raise ValueError(f"the API must be auto, chat or responses, got {self.api!r}")
        _check_request(self.request)
        if not _is_plain(self._key()):
            raise ValueError(f"{self.api_key_env} holds characters that no key has")

    def _settings(self) -> dict[str, Any]:
        """Return the fields of `Settings` that say where the model runs, and how."""
        request = {"model": self.model, **public_fields(self.request)}
        where = public_url(self.base_url)
        return {"model": self.model, "endpoint": where, "request": request, "revision": ""}

    def _key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip()

    async def __call__(self, tools: Tools) -> None:
        from wwblab.agents._conversation import converse
        from wwblab.agents._endpoint import Endpoint

        endpoint = Endpoint(tools, self)
        async with endpoint.client:
            await converse(tools, endpoint, [])


def _is_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:  # Its message may quote a password.
        return False


def _check_request(request: object) -> None:
    if not isinstance(request, Mapping):
        raise ValueError('the request fields must be an object, such as {"temperature": 0}')
    for name, value in request.items():
        if name in _RESERVED:
            raise ValueError(f"the request field {name!r} is set by the runner")
        if name in CAP_NAMES and not (isinstance(value, int) and value > 0):
            raise ValueError(f"{name} must be a positive whole number, got {value!r}")
        if name == "extra_body":
            _check_request(value)
        if name in ("extra_headers", "extra_query") and not (
            isinstance(value, Mapping) and all(map(_is_plain, (*value, *value.values())))
        ):
            raise ValueError(f"{name} must be an object from names to printable ASCII text")
    for name, value in request.get("extra_headers", {}).items():
        if not _HEADER_NAME.fullmatch(name) or value != value.strip():
            raise ValueError(
                "extra_headers cannot be sent: a name must be one word, with no colon, and a "
                "value must not start or end with a space"
            )


def _is_plain(text: object) -> bool:
    return isinstance(text, str) and text.isascii() and text.isprintable()
