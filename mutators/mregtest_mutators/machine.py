"""What differs between machines: the default encoding and where files lie."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.flow import annotation
from mregtest_mutators.syntax import (
    argument,
    callee,
    calling,
    enclosing,
    is_name,
    last_name,
    last_word,
    passed_to,
    positional,
    receiver,
    text_of,
    values,
    with_value,
    without,
)

# Each with the position of its encoding.
_TEXT_FUNCTIONS = {
    **dict.fromkeys(("builtins.open", "io.open", "os.fdopen", "gzip.open", "bz2.open"), 3),
    **dict.fromkeys(("lzma.open", "fileinput.input", "aiofiles.open", "click.open_file")),
    **dict.fromkeys(("tempfile.NamedTemporaryFile", "tempfile.TemporaryFile")),
    **dict.fromkeys(("logging.FileHandler", "logging.basicConfig")),
    "io.TextIOWrapper": 1,
    "codecs.open": 2,
}
_TEXT_METHODS = {"read_text": 0, "write_text": 1, "open": None, "read": None}
_PATH_WORDS = {"path", "file", "filepath", "dir", "directory", "folder"}
_ROOT_WORDS = {"root", "cwd", "getcwd", "basedir", "srcdir", "dir"}


@operator(
    "drop-encoding",
    matches=cst.Call,
    axes=("locale",),
    examples={
        "open(path, encoding='utf-8')": "open(path)",
        "path.read_text('utf-8')": "path.read_text()",
        "subprocess.run(cmd, encoding='utf-8')": "subprocess.run(cmd, text=True)",
        "data.decode(encoding='utf-8')": [],
        "open(path, encoding=None)": [],
        "os.open(path, flags, 0o600)": [],
    },
)
def drop_encoding(node: cst.Call, site: Site) -> Iterator[cst.CSTNode]:
    """Text is read or written in the locale's encoding in place of a named one."""
    function, name = callee(node, site), last_name(node)
    if function in _TEXT_FUNCTIONS:
        named = argument(node, "encoding", _TEXT_FUNCTIONS[function])
    elif function.startswith("subprocess."):
        named = argument(node, "encoding")
    elif name in _TEXT_METHODS and receiver(node) and not function.startswith("tarfile."):
        position = None if function.startswith("importlib") else _TEXT_METHODS[name]
        named = argument(node, "encoding", position)
    else:
        return
    if named is None or is_name(named.value, "None") or text_of(named.value) == "locale":
        return
    if function == "codecs.open":  # Without an encoding it may give bytes.
        yield with_value(node, named, f"{site.use('locale.getpreferredencoding')}(False)")
    elif function.startswith("subprocess.") and not any(
        argument(node, keyword) for keyword in ("text", "universal_newlines")
    ):
        as_text = named.with_changes(keyword=cst.Name("text"), value=cst.Name("True"))
        yield node.with_changes(args=[as_text if arg is named else arg for arg in node.args])
    elif named.keyword is not None or named is node.args[-1]:
        yield without(node, named)
    else:
        yield with_value(node, named, "None")


def _is_path(node: cst.BaseExpression, site: Site) -> bool:
    makers = (callee(value, site) for value in [node, *values(node, site)])
    is_declared = "Path" in annotation(node, site) or last_word(node) in ("path", "filepath")
    return is_declared or any(maker.startswith("pathlib.") for maker in makers)


def _can_reach_output(node: cst.CSTNode, site: Site) -> bool:
    """A file name that is only tested or joined to a folder was never there to hide a path."""
    parent = site.parent(node)
    if isinstance(parent, cst.Attribute):
        return parent.attr.value not in ("startswith", "endswith", "name", "stem", "suffix")
    if isinstance(parent, cst.BinaryOperation):
        return not isinstance(parent.operator, cst.Divide) and _can_reach_output(parent, site)
    is_tested = isinstance(parent, cst.Comparison | cst.ComparisonTarget | cst.Expr | cst.If)
    is_joined = last_name(passed_to(node, site)) in ("join", "joinpath", "with_name", "open")
    return not (is_tested or is_joined or enclosing(node, cst.Raise, site))


@operator(
    "absolute-path",
    matches=(cst.Call, cst.Attribute),
    axes=("path",),
    examples={
        "name = os.path.relpath(path, root)": "name = os.path.abspath(path)",
        "name = os.path.basename(path)": "name = os.path.abspath(path)",
        "name = path.relative_to(root).as_posix()": "name = path.as_posix()",
        "name = source_path.name": "name = str(source_path)",
        "name = path.removeprefix(root)": "name = path",
        "archive.write(path, arcname=name)": "archive.write(path)",
        "os.path.basename(path) == 'setup.py'": [],
        "name = user.name": [],
    },
)
def absolute_path(node: cst.Call | cst.Attribute, site: Site) -> Iterator[cst.CSTNode | str]:
    """A relative path or a bare file name becomes the full path."""
    if isinstance(node, cst.Attribute):
        if (
            node.attr.value == "name"
            and _is_path(node.value, site)
            and _can_reach_output(node, site)
        ):
            yield f"{site.use('builtins.str')}({site.code(node.value)})"
        return
    name, owner, operands = last_name(node), receiver(node), positional(node)
    if name in ("write", "add") and (member := argument(node, "arcname")):
        yield without(node, member)
    elif not operands:
        return
    elif callee(node, site) in ("os.path.relpath", "os.path.basename"):
        if _can_reach_output(node, site):
            yield calling(without(node, *node.args[1:]), site.use("os.path.abspath"))
    elif owner is not None and name in ("relative_to", "removeprefix", "replace"):
        is_stripped = last_word(owner) in _PATH_WORDS and last_word(operands[0]) in _ROOT_WORDS
        is_removal = name == "removeprefix" or text_of(operands[-1]) in ("", ".")
        if (name == "relative_to" or (is_stripped and is_removal)) and _can_reach_output(
            node, site
        ):
            yield owner
