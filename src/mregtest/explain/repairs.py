"""The mechanical fixes: sort a set or a listing, pass `mtime=0`, add `encoding=`."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from mregtest.explain.patches import Edit, Patch, SourceFile
from mregtest.explain.sites import FaultySite
from mregtest.interpreter.rewriter import called_name

_LISTINGS = frozenset({"glob", "iglob", "iterdir", "listdir", "rglob", "scandir"})
_WALKS = frozenset({"walk", "fwalk"})
_ASK_FOR_THE_ENCODING = frozenset({"getencoding", "getpreferredencoding"})
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Module)
_BY_NAME = "lambda entry: entry.name"
_UTF8 = '"utf-8"'


def repair(sites: Iterable[FaultySite], place_of: Callable[[str], Path] = Path) -> Patch:
    """Return an untested patch for those of the sites that have a mechanical fix."""
    patch = Patch()
    repairers: dict[str, _FileRepairer | None] = {}
    for site in sites:
        path = site.stack[0].path
        if path not in repairers:
            repairers[path] = _repairer_for(SourceFile.read(path, place_of))
        if (repairer := repairers[path]) and (edits := frozenset(repairer.edits(site))):
            patch |= Patch(frozenset([repairer.file]), edits)
    return patch


def _repairer_for(file: SourceFile | None) -> "_FileRepairer | None":
    """Return a repairer for a file, or None if the file cannot be read and parsed."""
    try:
        return _FileRepairer(file) if file else None
    except (SyntaxError, ValueError, RecursionError):
        return None


def _called(node: ast.AST | None) -> str:
    """Return the last name of the function that a node calls, or "" if there is none."""
    return called_name(node) if isinstance(node, ast.Call) else ""


def _is_dotted(node: ast.AST) -> bool:
    """Return True for a name such as `a.b`, which is safe to evaluate twice."""
    return isinstance(node, ast.Name) or (
        isinstance(node, ast.Attribute) and _is_dotted(node.value)
    )


def _span(node: Any) -> tuple[int, ...]:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


class _FileRepairer:
    """Makes the edits for the faulty sites of one file. No edits means that there is no fix."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._text = file.text
        self._lines = self._text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._nodes = list(ast.walk(ast.parse(self._text)))
        self._parents = {
            child: node for node in self._nodes for child in ast.iter_child_nodes(node)
        }

    def edits(self, site: FaultySite) -> list[Edit]:
        """Return the edits that fix one site."""
        if site.use != "call":
            exact = (node for node in self._expressions() if _span(node) == site.span)
            node = next(exact, None)
            return self._sort_set(node, site) if node else []
        # The interpreter may start a method call at its name, but it agrees on the end.
        ending = (node for node in self._expressions() if _span(node)[2:] == site.span[2:])
        call = [None, *(node for node in ending if isinstance(node, ast.Call))][-1]
        if site.axis == "dir-order":
            return self._sort_listing(call, site.stack[0].line)
        if call is not None and site.axis == "locale":
            return self._name_encoding(call)
        if call is not None and site.axis == "clock":
            return self._pin_gzip_time(call)
        return []

    def _expressions(self) -> Iterator[ast.expr]:
        return (node for node in self._nodes if isinstance(node, ast.expr))

    def _offset(self, line: int, column: int) -> int:
        """Return the offset in the text of a position whose column counts UTF-8 bytes."""
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

    def _range(self, node: ast.AST) -> tuple[int, int]:
        line, column, end_line, end_column = _span(node)
        return self._offset(line, column), self._offset(end_line, end_column)

    def _source(self, node: ast.AST) -> str:
        return self._text[slice(*self._range(node))]

    def _insert(self, offset: int, text: str) -> Edit:
        return Edit(self.file.path, offset, offset, text)

    def _replace(self, node: ast.AST, text: str) -> Edit:
        return Edit(self.file.path, *self._range(node), text)

    def _wrap(self, node: ast.AST, before: str, after: str) -> list[Edit]:
        start, end = self._range(node)
        return [self._insert(start, before), self._insert(end, after)]

    def _indent(self, statement: ast.stmt) -> str | None:
        """Return a statement's indentation, or None if it does not begin its line."""
        before = self._text[self._starts[statement.lineno - 1] : self._range(statement)[0]]
        return None if before.strip() else before

    def _keyword(self, call: ast.Call, name: str, value: str) -> list[Edit]:
        """Give a call a keyword argument, or a fallback for the one that it has."""
        if given := next((keyword.value for keyword in call.keywords if keyword.arg == name), None):
            if isinstance(given, ast.Constant):
                return [self._replace(given, value)]
            return self._wrap(given, "", f" or {value}") if _is_dotted(given) else []
        closing = self._range(call)[1] - 1
        ends = [self._range(argument)[1] for argument in [*call.args, *call.keywords]]
        if not ends:
            return [self._insert(closing, f"{name}={value}")]
        # Past the last argument's own parentheses, and short of any comma or comment.
        rest = re.match(r"(?:\s*\))*", self._text[max(ends) : closing])
        return [self._insert(max(ends) + (rest.end() if rest else 0), f", {name}={value}")]

    def _sorted(self, node: ast.expr, key: str) -> list[Edit]:
        """Put an expression in `sorted`, or turn the `list` around it into `sorted`."""
        parent, closing = self._parents[node], f", key={key})" if key else ")"
        if isinstance(parent, ast.Call) and isinstance(parent.func, ast.Name):
            if parent.func.id == "list":
                keyed = self._keyword(parent, "key", key) if key else []
                return [self._replace(parent.func, "sorted"), *keyed]
            if parent.func.id == "next":
                return self._wrap(node, "iter(sorted(", f"{closing})")
        return self._wrap(node, "sorted(", closing)

    def _sort_set(self, node: ast.expr, site: FaultySite) -> list[Edit]:
        """Sort a set. A value that is not always a set is sorted only when it is one."""
        key = site.sort_key
        if key is None:
            return []
        argument = f", key={key}" if key else ""
        if site.use == "pop":
            return self._pop_least(node, argument)
        if not site.mixed:
            return self._sorted(node, key)
        if not _is_dotted(node):
            return []
        name = self._source(node)
        either = f"(sorted({name}{argument}) if isinstance({name}, (set, frozenset)) else {name})"
        return [self._replace(node, either)]

    def _pop_least(self, members: ast.expr, argument: str) -> list[Edit]:
        """Replace `pop()` by `min()`, and remove that member if the set is used again."""
        call = self._parents[self._parents[members]]
        statement, name = self._parents[call], self._source(members)
        least = self._replace(call, f"min({name}{argument})")
        if isinstance(members, ast.BinOp | ast.Set | ast.SetComp) or _called(members) == "set":
            return [least]  # Nobody else has this set.
        if not _is_dotted(members):
            return []
        if isinstance(statement, ast.Assign) and _is_dotted(target := statement.targets[0]):
            indent = self._indent(statement)
            if indent is not None and statement.end_lineno is not None:
                removal = f"\n{indent}{name}.remove({self._source(target)})"
                return [least, self._insert(self._starts[statement.end_lineno] - 1, removal)]
        return []

    def _sort_listing(self, call: ast.Call | None, line: int) -> list[Edit]:
        """Sort the directory listing that a line reads.

        A listing may be lazy, and be read some lines after the call that made it.
        """
        if call is not None and _called(call) in _LISTINGS | _WALKS:
            return self._sort_call(call)
        statements = [node for node in self._nodes if isinstance(node, ast.stmt)]
        around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
        if not around:
            return []
        statement = max(around, key=lambda node: node.lineno)
        head: ast.AST = statement.iter if isinstance(statement, ast.For) else statement
        scope: ast.AST = statement
        while not isinstance(scope, _SCOPES):
            scope = self._parents[scope]
        names = {node.id for node in ast.walk(head) if isinstance(node, ast.Name)}
        assigned = [
            node.value
            for node in ast.walk(scope)
            if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) in names
        ]
        for sources in ([head], assigned):
            calls = [
                part for node in sources for part in ast.walk(node) if isinstance(part, ast.Call)
            ]
            if listings := [found for found in calls if _called(found) in _LISTINGS | _WALKS]:
                return [edit for listing in listings for edit in self._sort_call(listing)]
        return self._sorted(head, "") if isinstance(head, ast.expr) else []

    def _sort_call(self, call: ast.Call) -> list[Edit]:
        """Sort the result of a call that lists or walks a directory."""
        parent = self._parents[call]
        if _called(parent) == "sorted":
            return []
        if _called(call) in _WALKS:
            return self._sort_walk(call)
        key = _BY_NAME if _called(call) == "scandir" else ""
        if not isinstance(parent, ast.withitem):
            return self._sorted(call, key)
        name = getattr(parent.optional_vars, "id", None)
        uses = [node for node in ast.walk(self._parents[parent]) if isinstance(node, ast.Name)]
        read = [use for use in uses if use.id == name and isinstance(use.ctx, ast.Load)]
        return [edit for use in read for edit in self._sorted(use, key)]

    def _sort_walk(self, call: ast.Call) -> list[Edit]:
        """Sort both lists at the top of a loop over a walk, or else sort the whole walk."""
        loop = self._parents[call]
        names = getattr(getattr(loop, "target", None), "elts", [])[1:3]
        bottom_up = any(keyword.arg in ("topdown", "top_down") for keyword in call.keywords)
        if isinstance(loop, ast.For) and len(names) == 2 and not bottom_up:
            folders, files = map(self._source, names)
            indent = self._indent(loop.body[0])
            if indent is not None and folders != files:
                # The walk goes by the order in which the loop leaves the folders.
                sorts = "".join(f"\n{indent}{name}.sort()" for name in (folders, files))
                colon = self._text.index(":", self._range(call)[1])
                return [self._insert(self._text.index("\n", colon), sorts)]
        walk = "sorted((top, sorted(folders), sorted(files)) for top, folders, files in "
        return self._wrap(call, walk, ")")

    def _name_encoding(self, call: ast.Call) -> list[Edit]:
        """Make a call use UTF-8 in place of the locale's encoding."""
        if _called(call) in _ASK_FOR_THE_ENCODING:
            return [self._replace(call, _UTF8)]
        return self._keyword(call, "encoding", _UTF8)

    def _pin_gzip_time(self, call: ast.Call) -> list[Edit]:
        """Keep the present time out of a gzip file's header."""
        callee = call.func
        if _called(call) in ("compress", "GzipFile"):
            return self._keyword(call, "mtime", "0")
        if isinstance(callee, ast.Attribute) and self._source(callee) == "gzip.open":
            return [self._replace(callee, "gzip.GzipFile"), *self._keyword(call, "mtime", "0")]
        return []
