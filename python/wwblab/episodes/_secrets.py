"""Keeping credentials out of a record."""

import html
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

# The request fields that carry credentials. They are sent, and never stored.
SECRET_FIELDS = ("extra_headers", "extra_query", "headers", "api_key")
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|AUTH|HEADERS)(_\d+)?$", re.I)
# Ordinary words, which stand for no key: as in USE_TOKEN=true, or vLLM's EMPTY.
_PLACEHOLDERS = ("", "true", "false", "none", "empty")
# A shorter spelling could be part of any word, so it is blanked only where it stands alone.
_DISTINCTIVE = 8
_ALONE = r"(?:(?<![\w.])|(?<=%[0-9a-f]{{2}})|(?<=\\[nrt])){}(?!\w|\.\w)"
# This much of a secret's start gives it away where a message quotes it cut short.
_START = 16


def public_url(url: str) -> str:
    """Return a base URL without any password or query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def secrets_in_url(url: str) -> list[str]:
    """Return what `public_url` leaves out. A token may stand in place of the user."""
    parts = urlsplit(url)
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    login = [password or user, f"{user}:{password}"] if user or password else []
    return [*login, *(value for _, value in parse_qsl(parts.query))]


def public_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request's fields without those that carry credentials, at any depth."""
    return {
        name: public_fields(value) if isinstance(value, Mapping) else value
        for name, value in fields.items()
        if name not in SECRET_FIELDS
    }


def secrets_in(fields: Mapping[str, Any], hidden: bool = False) -> Iterator[str]:
    """Yield what `public_fields` leaves out."""
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from secrets_in(value, hidden or name in SECRET_FIELDS)
        elif hidden or name in SECRET_FIELDS:
            yield str(value)


def secrets_in_variables(variables: Iterable[tuple[str, str]] | None = None) -> Iterator[str]:
    """Yield the keys in the environment, which any program or library may quote."""
    for name, value in os.environ.items() if variables is None else variables:
        if _SECRET_NAME.search(name) and value not in ("0", "1"):
            for line in value.splitlines():
                yield line.partition(":")[2] if name.endswith("HEADERS") else line
        for login in re.findall(r"://([^/\s:@]*:[^/\s@]+)@", value):  # As a proxy's address has.
            yield from (unquote(login), unquote(login.partition(":")[2]))


def redact(value: Any, secrets: frozenset[str]) -> Any:
    """Blank the secrets in every text of a JSON value, however they are spelt."""
    if not secrets:
        return value
    if isinstance(value, dict):
        return {redact(key, secrets): redact(part, secrets) for key, part in value.items()}
    if isinstance(value, list):
        return [redact(part, secrets) for part in value]
    return _pattern(secrets).sub("[key]", value) if isinstance(value, str) else value


@lru_cache(maxsize=16)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    # A token may lose its "Bearer".
    parts = {part for s in secrets for part in (s.strip(), *s.split()[-1:])}
    parts = {part for part in parts if part.lower() not in _PLACEHOLDERS}
    patterns = []
    for text in sorted({text for part in parts for text in _spellings(part)}, key=len)[::-1]:
        escaped = "".join(map(_any_escape, text))
        patterns.append(escaped if len(text) >= _DISTINCTIVE else _ALONE.format(escaped))
    patterns += [re.escape(part[:_START]) + r"[\w-]*" for part in parts if len(part) > _START]
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)


def _spellings(secret: str) -> Iterator[str]:
    data = secret.encode(errors="replace")
    yield from (secret, data.hex(), b64encode(data).decode().rstrip("="))
    yield from ("%" + data.hex("%"), "".join(f"\\u{ord(c):04x}" for c in secret))
    # Inside a longer text, base64 spells it in one of three ways, by where it starts.
    for skipped in range(3):
        inner = data[skipped:][: max(len(data) - skipped, 0) // 3 * 3]
        if len(encoded := b64encode(inner).decode()) >= _DISTINCTIVE:
            yield encoded


def _any_escape(character: str) -> str:
    """Match a character as it is, or as an address, JSON, HTML or URL-safe base64 writes it."""
    if character.isascii() and character.isalnum():
        return character
    code, swapped = ord(character), {" ": "+", "+": "-", "/": "_"}.get(character, character)
    plain = map(re.escape, dict.fromkeys([html.escape(character), character, swapped]))
    percent = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    numbered = rf"{percent}|\\{{1,4}}u{code:04x}|&#0*{code};|&#x0*{code:x};"
    return rf"(?:{numbered}|\\{{0,3}}(?:{'|'.join(plain)}))"
