"""Showing a workflow's code under new names for its factors, without changing what it does.

A factor is a parameter of the workflow's function. Where renaming that parameter is sure to be
safe, it is renamed. Otherwise the code stays as it is, and a wrapper after it takes the new names.
"""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterable, Mapping
from itertools import accumulate

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Through these, code reaches a variable by its name as text.
_REFLECTION = ("locals", "vars", "dir", "eval", "exec", "f_locals", "getargvalues", "signature")
_BLOCK = "if True:\n"  # The source of a method or an inner function is indented.


def has_function(code: str, factors: Iterable[str]) -> bool:
    """Tell whether the code holds a function that takes the factors."""
    return _workflow(_parse(code)[1], set(factors)) is not None


def rename_factors(code: str, names: Mapping[str, str]) -> str:
    """Return ``code`` for a caller who knows each factor as ``names[factor]``."""
    code = re.sub(r"\r\n?", "\n", code)
    opening, statements = _parse(code)
    function = _workflow(statements, set(names))
    if function and _may_rename(function, statements, set(names)):
        return _renamed(opening + code, statements, function, names).removeprefix(opening)
    pairs = sorted((new, old) for old, new in names.items())
    if function is None or isinstance(function, ast.Lambda):
        legend = "".join(f"# {new} is {old!r} here.\n" for new, old in pairs)
        return f"{code.rstrip()}\n\n{legend}"
    wrapper = f"{function.name}_by_switches"
    while wrapper in code:
        wrapper += "_"
    indent = (opening + code).split("\n")[function.lineno - 1][: function.col_offset]
    takes = ", ".join(new for new, _ in pairs)
    passes = ", ".join(f"{old!r}: {new}" for new, old in pairs)
    return (
        f"{code.rstrip()}\n\n\n{indent}def {wrapper}(*given, {takes}, **named):\n"
        f"{indent}    return {function.name}(*given, **{{{passes}}}, **named)\n"
    )


def _parse(code: str) -> tuple[str, list[ast.stmt]]:
    """Return what must stand before the code for it to parse, and its statements."""
    for opening in ("", _BLOCK):
        try:
            with warnings.catch_warnings(action="ignore"):  # Such as "invalid escape sequence".
                body = ast.parse(opening + code).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return opening, [*vars(body[0])["body"], *body[1:]] if opening else body
    return "", []


def _parameters(function: Function) -> dict[str, ast.arg]:
    return {n.arg: n for n in ast.iter_child_nodes(function.args) if isinstance(n, ast.arg)}


def _nodes(body: ast.expr | list[ast.stmt]) -> list[ast.AST]:
    parts: Iterable[ast.AST] = body if isinstance(body, list) else [body]
    return [node for part in parts for node in ast.walk(part)]


def _workflow(statements: list[ast.stmt], factors: set[str]) -> Function | None:
    """Return the last outer function that names every factor, or a lone one with ``**``."""
    outer = [node.value if isinstance(node, ast.Assign) else node for node in statements]
    functions = [node for node in outer if isinstance(node, Function)]
    for function in reversed(functions):
        if factors <= _parameters(function).keys():
            return function
    return functions[0] if len(functions) == 1 and functions[0].args.kwarg else None


def _may_rename(function: Function, statements: list[ast.stmt], factors: set[str]) -> bool:
    # A decorator, or the code itself, may pass the function the old keywords.
    if not factors <= _parameters(function).keys() or getattr(function, "decorator_list", None):
        return False
    for node in _nodes(statements):
        match node:
            case ast.Name(id=name) | ast.Call(func=ast.Attribute(attr=name), keywords=[_, *_]):
                if name == getattr(function, "name", None):
                    return False
    return not any(_depends_on_names(node, factors) for node in _nodes(function.body))


def _depends_on_names(node: ast.AST, factors: set[str]) -> bool:
    """Tell whether this part of the function could tell that a factor's variable was renamed."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            # A method called eval, as in PyTorch, sees no variable unless its text marks one.
            return name in _REFLECTION and (isinstance(node, ast.Name) or name != "eval")
        case ast.Constant(value=text):  # pandas reads "@factor" from the caller.
            return any(f"@{factor}" in str(text) for factor in factors)
        case ast.JoinedStr(values=parts):  # f"{factor=}" prints the name.
            texts = [str(part.value) for part in parts if isinstance(part, ast.Constant)]
            return any("=" in text and factor in text for text in texts for factor in factors)
        case ast.keyword() | ast.ClassDef():  # What a class assigns becomes an attribute.
            return isinstance(node, ast.ClassDef)
    # Whatever else spells the name binds it anew: an import, a def, an inner parameter, a pattern.
    fields = (field if isinstance(field, list) else [field] for _, field in ast.iter_fields(node))
    return any(isinstance(v, str) and v.split(".")[0] in factors for field in fields for v in field)


def _renamed(
    code: str, statements: list[ast.stmt], function: Function, names: Mapping[str, str]
) -> str:
    """Rename the factors' variables, and the factors in comments and docstrings."""
    data = code.encode()  # The tree counts columns in bytes.
    starts = [0, 0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]
    variables: list[ast.expr | ast.arg] = [_parameters(function)[factor] for factor in names]
    variables += [n for n in _nodes(function.body) if isinstance(n, ast.Name) and n.id in names]
    bare = (node.value for node in _nodes(statements) if isinstance(node, ast.Expr))
    edits = {}
    for node in variables:
        old = vars(node).get("id") or vars(node)["arg"]
        edits[starts[node.lineno] + node.col_offset] = old, names[old]
    for node in (value for value in bare if isinstance(value, ast.Constant)):
        text = ast.get_source_segment(code, node) or ""
        edits[starts[node.lineno] + node.col_offset] = text, reword(text, names)
    for kind, text, (line, _), *_ in tokenize.generate_tokens(io.StringIO(code).readline):
        if kind == tokenize.COMMENT:
            edits[starts[line + 1] - 1 - len(text.encode())] = text, reword(text, names)
    for start, (old, new) in sorted(edits.items(), reverse=True):
        data = data[:start] + data[start:].replace(old.encode(), new.encode(), 1)
    return data.decode()


def reword(prose: str, names: Mapping[str, str]) -> str:
    """Rename the factors in prose. A name such as "scale" is a word unless it is quoted as code."""

    def new_name(word: re.Match[str]) -> str:
        quoted = prose[: word.start()].endswith("`") and prose[word.end() :].startswith("`")
        return names.get(word[0], word[0]) if quoted or "_" in word[0] else word[0]

    return re.sub(r"(?<![\w.\\])\w+", new_name, prose)
