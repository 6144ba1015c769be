"""Keep the values of variables and options that are named like a secret out of files and pages."""

import os
import re
from collections.abc import Iterable, Sequence

HIDDEN = "***"

_SECRET = re.compile(
    r"(?i)(secret|passw(or)?d|passphrase|(api|access|private|auth|hf|github)[-_]?(key|token))"
    r"(?!izer|.*(file|path|dir)$)"
    r"|(token|credentials?|authorization|[-_.](key|pass|pwd|pat|auth)|(?-i:^(KEY|PASS|AUTH)))$"
)
_HARMLESS = re.compile(
    r"(?i)(^|[-_])(max|min|num|n|per|eos|bos|pad|unk|mask|sort|cache|group|no)[-_][a-z]+$"
)
# NAME=VALUE, "Name: Bearer VALUE", --name VALUE, and the password of a URL.
_NAME = re.compile(
    r"""(?<![\w.-])(?=([\w.-]++)["']?(?:=|: *+)(?:(?:Bearer|Basic|token) )?()|(-[\w.-]++) ++())"""
)
# Here a token is a piece of text. Any other may be a credential, as in `echo token: VALUE > file`.
_PROSE = re.compile(r"(?i)(?<![\w.-])(per|first|next|last|unexpected|unknown|illegal) token:")
_VALUE = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s"';&|]+)""")
_IN_URL = re.compile(r"://[^\s:/@]*:([^\s/@]+)@")
_NO_VALUE = re.compile(r"[$`].*|--.*|\{[^{}\"]*\}|", re.DOTALL)


def hidden(words: Sequence[str]) -> tuple[str, ...]:
    """Return a command without its secrets. Placeholders and variables stay.

    >>> hidden(["env", "HF_TOKEN=hf_123", "train", "--api-key", "abc", "--max-tokens", "5"])
    ('env', 'HF_TOKEN=***', 'train', '--api-key', '***', '--max-tokens', '5')
    """
    shown = []
    for before, word in zip(["", *words], words, strict=False):
        for start, end in reversed(_spans(word, before)):
            word = word[:start] + HIDDEN + word[end:]
        shown.append(without(word, ()))
    return tuple(shown)


def without(text: str, words: Sequence[str]) -> str:
    """Hide the secrets of a command, and those of the environment, wherever a text has them."""
    pairs = zip(["", *words], words, strict=False)
    stated = [word[a:b] for before, word in pairs for a, b in _spans(word, before) if b - a >= 4]
    # A short value, such as "true", would match what is no secret.
    exported = [text for name, text in os.environ.items() if len(text) >= 8 and _is_secret(name)]
    for secret in sorted([*stated, *exported], key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def _is_secret(name: str) -> bool:
    return bool(_SECRET.search(name[-100:]) and not _HARMLESS.search(name[-100:]))


def _spans(word: str, before: str) -> list[tuple[int, int]]:
    """Find the secrets in one argument, which may be a whole script."""
    whole = re.fullmatch(r"([\w.-]+)=([^{]*)", word)
    if re.fullmatch(r"-[\w.-]+", before) and _is_secret(before):
        found: Iterable[tuple[int, int]] = [(0, len(word))]
    elif whole and _is_secret(whole[1]) and not re.fullmatch(r"-[a-z]*c[a-z]*", before):
        found = [whole.span(2)]
    else:
        plain = _PROSE.sub(r"\1 token;", word)  # of the same length
        names = (name for name in _NAME.finditer(plain) if _is_secret(name[1] or name[3]))
        values = (_VALUE.match(word, name.end(name.lastindex or 0)) for name in names)
        found = [v.span(v.lastindex or 0) for v in (*values, *_IN_URL.finditer(word)) if v]
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if not _NO_VALUE.fullmatch(word, start, end) and not (spans and start < spans[-1][1]):
            spans.append((start, end))
    return spans
