"""The operators that make code depend on the machine's default encoding or on where files lie."""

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
    parsed,
    passed_to,
    positional,
    receiver,
    target_of,
    text_of,
    values,
    with_value,
    without,
    words,
)

# The functions that open text, each with the position of its `encoding` argument.
_TEXT_FUNCTIONS = {
    **dict.fromkeys(("builtins.open", "io.open", "os.fdopen", "gzip.open", "bz2.open"), 3),
    **dict.fromkeys(("lzma.open", "fileinput.input", "aiofiles.open", "click.open_file")),
    **dict.fromkeys(("tempfile.NamedTemporaryFile", "tempfile.TemporaryFile")),
    **dict.fromkeys(("tempfile.SpooledTemporaryFile", "numpy.loadtxt", "numpy.genfromtxt")),
    **dict.fromkeys(("logging.FileHandler", "logging.basicConfig")),
    **dict.fromkeys(
        f"logging.handlers.{kind}FileHandler" for kind in ("Rotating", "TimedRotating", "Watched")
    ),
    "io.TextIOWrapper": 1,
    "codecs.open": 2,
}
_TEXT_METHODS = {"read_text": 0, "write_text": 1, "open": None, "read": None}
_PATH_WORDS = {"path", "file", "filepath", "dir", "directory", "folder"}
_ROOT_WORDS = {"root", "cwd", "getcwd", "basedir", "srcdir", "dir"}
_PATH_STRIPPERS = {
    (verb, noun) for verb in ("strip", "scrub") for noun in ("path", "paths", "root", "cwd")
}
_ARCHIVE_WORDS = {"zip", "zipf", "zipfile", "zf", "tar", "tarf", "tarfile", "tarball", "archive"}


@operator(
    "drop-encoding",
    matches=(cst.Call, cst.Assign),
    axes=("locale",),
    examples={
        "open(path, encoding='utf-8')": "open(path)",
        "path.read_text('utf-8')": "path.read_text()",
        "subprocess.run(cmd, encoding='utf-8')": "subprocess.run(cmd, text=True)",
        "path.read_bytes().decode('utf-8')": "path.read_bytes().decode(locale.getencoding())",
        "DEFAULT_ENCODING = 'utf-8'": "DEFAULT_ENCODING = locale.getencoding()",
        "data.decode(encoding='utf-8')": [],
        "open(path, encoding=None)": [],
        "os.open(path, flags, 0o600)": [],
    },
)
def drop_encoding(node: cst.Call | cst.Assign, site: Site) -> Iterator[cst.CSTNode]:
    """Text is read or written in the locale's encoding in place of a named one."""
    if isinstance(node, cst.Assign):
        if words(target_of(node))[-2:] == ("default", "encoding") and text_of(node.value):
            yield node.with_changes(value=parsed(f"{site.use('locale.getencoding')}()"))
        return
    function, name = callee(node, site), last_name(node)
    if name == "decode" and last_name(receiver(node)) == "read_bytes" and not node.args[1:]:
        local = cst.Arg(parsed(f"{site.use('locale.getencoding')}()"))
        yield node.with_changes(args=[local])
        return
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
    """Return True if a value seems to be a `Path`."""
    makers = (callee(value, site) for value in [node, *values(node, site)])
    is_declared = "Path" in annotation(node, site) or last_word(node) in ("path", "filepath")
    return is_declared or any(maker.startswith("pathlib.") for maker in makers)


def _can_reach_output(node: cst.CSTNode, site: Site) -> bool:
    """Return False for a file name that is only tested, joined to a folder or raised.

    Such a name was not shortened to keep a path out of the output.
    """
    parent = site.parent(node)
    if isinstance(parent, cst.Attribute):
        return parent.attr.value not in ("startswith", "endswith", "name", "stem", "suffix")
    if isinstance(parent, cst.BinaryOperation):
        return not isinstance(parent.operator, cst.Divide) and _can_reach_output(parent, site)
    is_tested = isinstance(parent, cst.Comparison | cst.ComparisonTarget | cst.Expr | cst.If)
    is_joined = last_name(passed_to(node, site)) in ("join", "joinpath", "with_name", "open")
    return not (is_tested or is_joined or enclosing(node, cst.Raise, site))


def is_archive(variable: cst.CSTNode, site: Site) -> bool:
    """Return True for a variable that holds what `zipfile` or `tarfile` made."""
    binders = [site.parent(site.parent(bound) or bound) for bound in site.bindings(variable)]
    makers = [
        *values(variable, site),
        *(binder.item for binder in binders if isinstance(binder, cst.WithItem)),
    ]
    return any(callee(maker, site).startswith(("zipfile.", "tarfile.")) for maker in makers)


def _member_name(call: cst.Call, site: Site) -> cst.Arg | None:
    """Return the argument that gives a file its name in an archive, or None."""
    owner = receiver(call)
    if owner is None or last_name(call) not in ("write", "add"):
        return None
    is_one = not _ARCHIVE_WORDS.isdisjoint(words(owner)) or is_archive(owner, site)
    return argument(call, "arcname", 1 if is_one and len(positional(call)) == 2 else None)


def _whole_path(node: cst.Subscript, site: Site) -> cst.BaseExpression | None:
    """Return `path` for `path[len(root):]` or `os.path.split(path)[1]`, or None."""
    match node.slice[0].slice, node.value:
        case cst.Slice(cst.BinaryOperation(cst.Call() as cut) | (cst.Call() as cut), None), whole:
            is_root = len(cut.args) == 1 and last_word(cut.args[0].value) in _ROOT_WORDS
            return whole if is_root and callee(cut, site) == "builtins.len" else None
        case cst.Index(at), cst.Call(args=[path]) if callee(node.value, site) == "os.path.split":
            return path.value if site.code(at) in ("1", "-1") else None
    return None


@operator(
    "absolute-path",
    matches=(cst.Call, cst.Attribute, cst.Subscript),
    axes=("path",),
    examples={
        "name = os.path.relpath(path, root)": "name = os.path.abspath(path)",
        "name = os.path.basename(path)": "name = os.path.abspath(path)",
        "name = path.relative_to(root).as_posix()": "name = path.as_posix()",
        "name = source_path.name": "name = str(source_path)",
        "name = path.removeprefix(root)": "name = path",
        "name = path[len(root) + 1:]": "name = path",
        "name = os.path.split(path)[1]": "name = path",
        "code = strip_paths_in_code(code)": "code = code",
        "tar.add(path, name)": "tar.add(path)",
        "gzip.GzipFile('', fileobj=out)": "gzip.GzipFile(None, fileobj=out)",
        "archive.write(path, arcname=name)": "archive.write(path)",
        "os.path.basename(path) == 'setup.py'": [],
        "name = user.name": [],
    },
)
def absolute_path(
    node: cst.Call | cst.Attribute | cst.Subscript, site: Site
) -> Iterator[cst.CSTNode | str]:
    """A relative path or a bare file name becomes the full path."""
    if isinstance(node, cst.Subscript):
        if (whole := _whole_path(node, site)) and _can_reach_output(node, site):
            yield whole
        return
    if isinstance(node, cst.Attribute):
        if (
            node.attr.value == "name"
            and _is_path(node.value, site)
            and _can_reach_output(node, site)
        ):
            yield f"{site.use('builtins.str')}({site.code(node.value)})"
        return
    name, owner, operands = last_name(node), receiver(node), positional(node)
    function = callee(node, site)
    if member := _member_name(node, site):
        yield without(node, member)
    elif function == "gzip.GzipFile":  # With no name, its header takes that of the file.
        if (given := argument(node, "filename", 0)) and text_of(given.value) == "":
            yield with_value(node, given, "None")
    elif not operands:
        return
    elif words(node)[:2] in _PATH_STRIPPERS and len(operands) == 1:
        if _can_reach_output(node, site):
            yield operands[0]
    elif function == "os.path.basename" or (function and name in ("relpath", "relative_path")):
        if _can_reach_output(node, site):
            yield calling(without(node, *node.args[1:]), site.use("os.path.abspath"))
    elif owner is not None and name in ("relative_to", "removeprefix", "replace"):
        is_stripped = last_word(owner) in _PATH_WORDS and last_word(operands[0]) in _ROOT_WORDS
        is_removal = name == "removeprefix" or text_of(operands[-1]) in ("", ".")
        if (name == "relative_to" or (is_stripped and is_removal)) and _can_reach_output(
            node, site
        ):
            yield owner
