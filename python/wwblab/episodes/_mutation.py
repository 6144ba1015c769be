"""Showing a workflow's code under new names for its factors, without changing what it does.

A factor is a parameter of the workflow's function. Where renaming that parameter is sure to be
safe, it is renamed. Otherwise the code stays as it is, and a wrapper after it takes the new names.
"""

import ast
import io
import keyword
import re
import tokenize
import warnings
from collections.abc import Iterable, Iterator, Mapping

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Span = tuple[int, int, int]  # A line from 0, and the bytes at which a piece of it starts and ends.

# Through these, code reaches a variable by its name as text.
_REFLECTION = frozenset(
    ("locals", "vars", "dir", "eval", "exec", "f_locals", "getargvalues", "signature")
)
_BLOCK = "if True:\n"  # The source of a method or an inner function is indented.


def has_function(code: str, factors: Iterable[str]) -> bool:
    """Tell whether the code holds a function that takes the factors."""
    return _workflow(_parse(code), set(factors)) is not None


def rename_factors(code: str, names: Mapping[str, str]) -> str:
    """Return ``code`` for a caller who knows each factor as ``names[factor]``."""
    code = re.sub(r"\r\n?", "\n", code)
    tree = _parse(code)
    function = _workflow(tree, set(names))
    if tree and function and (renamed := _renamed(code, tree, function, names)):
        return renamed
    if function is None or isinstance(function, ast.Lambda):
        legend = "".join(f"# {new} is {old!r} here.\n" for old, new in _by_new_name(names))
        return f"{code.rstrip()}\n\n{legend}"
    assert tree is not None
    return f"{code.rstrip()}\n\n\n{_wrapper(code, tree, function, names)}"


def _parse(code: str) -> ast.Module | None:
    """Return the code's tree, with the line numbers of the code itself."""
    for opening in ("", _BLOCK):
        try:
            with warnings.catch_warnings(action="ignore"):  # Such as "invalid escape sequence".
                tree = ast.parse(opening + code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        if opening:
            block = tree.body[0]
            assert isinstance(block, ast.If)
            tree.body[:1] = block.body
            ast.increment_lineno(tree, -1)
        return tree
    return None


def _parameters(function: Function) -> list[ast.arg]:
    return [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]


def _workflow(tree: ast.Module | None, factors: set[str]) -> Function | None:
    """Return the last outer function that names every factor, or a lone one with ``**``."""
    statements = tree.body if tree else []
    outer = [node.value if isinstance(node, ast.Assign) else node for node in statements]
    functions = [node for node in outer if isinstance(node, Function)]
    for function in reversed(functions):
        if factors <= {parameter.arg for parameter in _parameters(function)}:
            return function
    if len(functions) == 1 and functions[0].args.kwarg:
        return functions[0]
    return None


def _renamed(
    code: str, tree: ast.Module, function: Function, names: Mapping[str, str]
) -> str | None:
    """Return the code with the factors' parameters renamed, or None where that may change it."""
    own = [parameter for parameter in _parameters(function) if parameter.arg in names]
    if len(own) < len(names) or _is_called_by_name(tree, function):
        return None
    if any(_depends_on_names(node, names) for node in ast.walk(function)):
        return None
    edits: dict[Span, str] = {}
    variables: list[ast.arg | ast.Name] = [*own, *_uses(_body(function), set(names))]
    for node in variables:
        field = "arg" if isinstance(node, ast.arg) else "id"
        old = getattr(node, field)
        edits[node.lineno - 1, node.col_offset, node.col_offset + len(old.encode())] = names[old]
        setattr(node, field, names[old])
    # The text must now read as the renamed tree does. With f"{factor=}", for one, it does not.
    edited = _edit(code, edits)
    again = _parse(edited)
    if again is None or not all(map(_same_node, ast.walk(again), ast.walk(tree))):
        return None
    return _with_prose_renamed(edited, again, names)


def _same_node(one: ast.AST, other: ast.AST) -> bool:
    def own_fields(node: ast.AST) -> list[object]:
        return [v for _, v in ast.iter_fields(node) if not isinstance(v, ast.AST | list)]

    return type(one) is type(other) and own_fields(one) == own_fields(other)


def _body(function: Function) -> list[ast.AST]:
    return [function.body] if isinstance(function, ast.Lambda) else [*function.body]


def _uses(nodes: Iterable[ast.AST], factors: set[str]) -> Iterator[ast.Name]:
    """Yield the variables with a factor's name, but for inner functions' own parameters."""
    pending = [(node, factors) for node in nodes]
    while pending:
        node, visible = pending.pop()
        if isinstance(node, ast.Name) and node.id in visible:
            yield node
        body, inside = [], visible
        if isinstance(node, Function):
            body, inside = _body(node), visible - {p.arg for p in _parameters(node)}
        for child in ast.iter_child_nodes(node):
            pending.append((child, inside if child in body else visible))


def _is_called_by_name(tree: ast.Module, function: Function) -> bool:
    """Tell whether a decorator, or the code itself, may pass the function the old keywords."""
    if isinstance(function, ast.Lambda):
        return False
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name) | ast.Call(func=ast.Attribute(attr=name), keywords=[_, *_]):
                if name == function.name:
                    return True
    return bool(function.decorator_list)


def _depends_on_names(node: ast.AST, factors: Mapping[str, str]) -> bool:
    """Tell whether this part of the function could tell that a factor's variable was renamed."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            # A method called eval, as in PyTorch, sees no variable unless its text marks one.
            return name in _REFLECTION and (isinstance(node, ast.Name) or name != "eval")
        case ast.Constant(value=str(text)):  # pandas reads "@factor" from the caller.
            return any(f"@{factor}" in text for factor in factors)
        case ast.Global(names=declared) | ast.Nonlocal(names=declared):
            return any(name in factors for name in declared)
        case ast.alias():
            return (node.asname or node.name.partition(".")[0]) in factors
        case ast.ClassDef():  # What its body assigns becomes an attribute.
            stored = (n for n in _uses(node.body, set(factors)) if isinstance(n.ctx, ast.Store))
            return node.name in factors or any(stored)
    # A def, an except or a pattern binds a name that is not a variable in the tree.
    return any(getattr(node, field, None) in factors for field in ("name", "rest"))


def _edit(code: str, edits: Mapping[Span, str]) -> str:
    lines = code.encode().split(b"\n")
    for (line, start, end), text in sorted(edits.items(), reverse=True):
        lines[line] = lines[line][:start] + text.encode() + lines[line][end:]
    return b"\n".join(lines).decode(errors="replace")


def _with_prose_renamed(code: str, tree: ast.Module, names: Mapping[str, str]) -> str:
    """Rename the factors in comments and docstrings, where they cannot be ordinary words."""
    lines, spans = code.encode().split(b"\n"), []
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.COMMENT:
            line = token.start[0] - 1
            spans.append((line, len(lines[line]) - len(token.string.encode()), len(lines[line])))
    for node in ast.walk(tree):
        match node:
            case ast.Expr(value=ast.Constant(value=str()), end_lineno=int(last)):
                for line in range(node.lineno - 1, last):
                    start = node.col_offset if line == node.lineno - 1 else 0
                    end = node.end_col_offset if line == last - 1 else None
                    spans.append((line, start, end or len(lines[line])))
    edits = {
        (n, start, end): reword(lines[n][start:end].decode(), names) for n, start, end in spans
    }
    return _edit(code, edits)


def reword(prose: str, names: Mapping[str, str]) -> str:
    """Rename the factors in prose. A name such as "scale" is a word unless it is quoted as code."""

    def new_name(word: re.Match[str]) -> str:
        quoted = prose[: word.start()].endswith("`") and prose[word.end() :].startswith("`")
        return names.get(word[0], word[0]) if quoted or "_" in word[0] else word[0]

    return re.sub(r"(?<![\w.\\])\w+", new_name, prose)


def _wrapper(
    code: str,
    tree: ast.Module,
    function: ast.FunctionDef | ast.AsyncFunctionDef,
    names: Mapping[str, str],
) -> str:
    """Return a function that takes the new names, and calls the workflow with the old ones."""
    taken = set(re.findall(r"\w+", code))
    inner = outer = function.name
    if any(isinstance(node, ast.Name) and node.id == inner for node in ast.walk(tree)):
        outer = _unused(f"{inner}_by_switches", taken)  # Its own calls must still reach it.
    else:
        inner = _unused(f"{inner}_by_names", taken)
    takes = ["*", *(new for _, new in _by_new_name(names))]
    passes = [
        f"{old}={new}"
        if old.isidentifier() and not keyword.iskeyword(old)
        else f"**{{{old!r}: {new}}}"
        for old, new in _by_new_name(names)
    ]
    if any(p.arg not in names and p is not function.args.kwarg for p in _parameters(function)):
        takes, passes = ["*given", *takes[1:], "**named"], ["*given", *passes, "**named"]
    lines = [] if inner == function.name else [f"{inner} = {outer}", "", ""]
    lines += [f"def {outer}({', '.join(takes)}):", f"    return {inner}({', '.join(passes)})"]
    indent = code.split("\n")[function.lineno - 1][: function.col_offset]
    return "".join(f"{indent}{line}".rstrip() + "\n" for line in lines)


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _by_new_name(names: Mapping[str, str]) -> list[tuple[str, str]]:
    return sorted(names.items(), key=lambda pair: pair[1])
