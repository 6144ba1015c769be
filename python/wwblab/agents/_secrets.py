"""Keeping credentials out of a record."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

# The request fields that carry credentials. They are sent, and never stored.
SECRET_FIELDS = ("extra_headers", "extra_query", "headers", "api_key")
_SHORTEST_SECRET = 8  # Placeholders such as "none" are ordinary words.


def public_url(url: str) -> str:
    """Return a base URL without any password or query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def secrets_in_url(url: str) -> list[str]:
    """Return what `public_url` leaves out. A token may stand in place of the user."""
    parts = urlsplit(url)
    credential = parts.password or parts.username or ""
    return [unquote(credential), *(value for _, value in parse_qsl(parts.query))]


def public_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request's fields without those that carry credentials, at any depth."""
    return {
        name: public_fields(value) if isinstance(value, Mapping) else value
        for name, value in fields.items()
        if name not in SECRET_FIELDS
    }


def secrets_in(fields: Mapping[str, Any], hidden: bool = False) -> list[str]:
    """Return what `public_fields` leaves out, word by word: a token may lose its "Bearer"."""
    words = []
    for name, value in fields.items():
        if isinstance(value, Mapping):
            words += secrets_in(value, hidden or name in SECRET_FIELDS)
        elif hidden or name in SECRET_FIELDS:
            words += str(value).split()
    return words


def redact(text: str, secrets: Iterable[str]) -> str:
    """Blank the secrets that a provider quotes, as they are or as part of an address."""
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
                text = text.replace(spelling, "[key]")
    return text
