"""The operators that replace stable values with `id()` or `hash()`."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.flow import annotation, function_in_file, kind_of, order_matters
from mregtest_mutators.ordering import is_sort_key
from mregtest_mutators.syntax import (
    as_argument,
    callee,
    calling,
    enclosing,
    inside,
    is_literal,
    last_name,
    last_word,
    operand,
    passed_to,
    positional,
    receiver,
    same,
    target_of,
    text_of,
    values,
    words,
)

_SERIAL_WORDS = {"id", "uid", "eid", "serial", "seq", "seqno", "ordinal"}
_COUNTER_WORDS = {*_SERIAL_WORDS, "ids", "sequence", "counter", "count"}
_TEXT_WORDS = {
    *("name", "qualname", "label", "title", "path", "key", "text", "id", "tag", "filename"),
    *("str", "repr", "lower", "upper", "casefold"),
}
# A function with one of these in its name takes an id, or converts one, and numbers no object.
_TAKING_AN_ID = {
    *("by", "for", "from", "with", "at", "set", "is", "has", "add", "parse", "check", "validate"),
    *("coerce", "convert", "normalize", "clean", "decode", "format", "resolve", "lookup", "load"),
}
_CHECKSUMS = {"zlib.crc32", "zlib.adler32", "binascii.crc32", "mmh3.hash"}
_HASH_WORDS = {"stable", "deterministic", "fnv", "murmur", "consistent", "portable"}
_HASHING_NAMES = {"hexdigest", "digest", "int", "sorted", "crc32", "adler32"}


def is_serial_number(node: cst.CSTNode, site: Site) -> bool:
    """Return True for a call such as `next(counter)`."""
    if type(node) is not cst.Call or callee(node, site) != "builtins.next" or len(node.args) != 1:
        return False
    source = node.args[0].value
    if makers := values(source, site):
        return any(callee(maker, site) == "itertools.count" for maker in makers)
    return type(source) is not cst.Call and last_word(source) in _COUNTER_WORDS


def digested(call: cst.Call, site: Site) -> cst.BaseExpression | None:
    """Return `data` for a call such as `hashlib.sha256(data).hexdigest()`, or None."""
    maker = receiver(call)
    if isinstance(maker, cst.Call) and callee(maker, site).startswith(("hashlib.", "blake3.")):
        data = positional(maker)
        if last_name(maker) == "new":  # Its first argument names the algorithm.
            data = data[1:]
        return data[0] if len(data) == 1 else None
    return None


def _numbered_object(call: cst.Call, site: Site) -> str | None:
    """Return the code of the object that this call gives a stable number to, or None."""
    parent, operands = site.parent(call), positional(call)
    if is_serial_number(call, site):
        entry = site.parent(parent) if isinstance(parent, cst.Element) else None
        if isinstance(entry, cst.Tuple):  # The item comes right after its tie-break.
            after = entry.elements[entry.elements.index(parent) + 1 :]
            item = after[0].value if after else None
            return item.value if isinstance(item, cst.Name) and not is_literal(item) else None
        is_field = isinstance(target_of(parent), cst.Attribute)
        return "self" if is_field and site.function.endswith(".__init__") else None
    if len(call.args) != 1 or not operands:
        return None
    if callee(call, site) == "builtins.len":
        outer, target = passed_to(call, site), target_of(parent)
        if outer and last_name(outer) == "setdefault" and same(receiver(outer), operands[0], site):
            return site.code(outer.args[0].value)
        if isinstance(target, cst.Subscript) and same(target.value, operands[0], site):
            return site.code(target.slice[0].slice)
        return None
    named = words(call)
    is_numbering = len(named) > 1 and named[-1] in _SERIAL_WORDS - {"seq"}
    is_query = _TAKING_AN_ID.isdisjoint(named) and not last_name(call)[:1].isupper()
    is_object = isinstance(operands[0], cst.Name | cst.Attribute) and not is_literal(operands[0])
    if is_numbering and is_query and is_object and _can_be_a_number(call, site):
        is_plain = kind_of(operands[0], site) in ("str", "int")
        if not is_plain and last_word(operands[0]) not in {*_TEXT_WORDS, *_SERIAL_WORDS, "pk"}:
            return site.code(operands[0])
    return None


def _can_be_a_number(call: cst.Call, site: Site) -> bool:
    """Return False if a call's result is unused, or is used in a way that no number can be."""
    target = target_of(site.parent(call))
    for use in [call, *(site.reads(target) if target else ())]:
        match site.parent(use):
            case cst.Attribute() | cst.Subscript() | cst.Call() | cst.Await() | cst.Expr():
                return False
            case cst.For() | cst.CompFor() | cst.WithItem():
                return False
    return not isinstance(target, cst.Tuple)


def _returns_text(call: cst.Call, site: Site) -> bool:
    """Return True if the call is to a function of this file that returns a string."""
    if (function := function_in_file(call.func, site)) is None:
        return False
    results = [found.value for found in inside(function, cst.Return, site) if found.value]
    declared = function.returns and last_name(function.returns.annotation)
    return declared == "str" or any(kind_of(result, site) == "str" for result in results)


@operator(
    "leak-address",
    matches=(cst.Call, cst.Lambda, cst.Attribute),
    axes=("address",),
    examples={
        "key = self._get_node_id(node)": "key = id(node)",
        "ids.setdefault(node, len(ids))": "ids.setdefault(node, id(node))",
        "heappush(queue, (due, next(counter), job))": "heappush(queue, (due, id(job), job))",
        "sorted(jobs, key=lambda job: job.seq)": "sorted(jobs, key=id)",
        "label = f'call {handler.__name__}'": "label = f'call {repr(handler)}'",
        "re.sub(' at 0x[0-9a-f]+', '', text)": "text",
        "next(lines)": [],
        "row = table.get_for_id(kind)": [],
        "row = table.fetch_id(kind)\nrow.load()": [],
        "key = UserId(token)": [],
    },
)
def leak_address(
    node: cst.Call | cst.Lambda | cst.Attribute, site: Site
) -> Iterator[cst.CSTNode | str]:
    """A stable name or number gives way to the object's address in memory."""
    if isinstance(node, cst.Lambda):
        if (
            is_sort_key(node, site)
            and isinstance(node.body, cst.Attribute)
            and last_word(node.body) in (*_SERIAL_WORDS, "index", "name")
        ):
            yield site.use("builtins.id")
    elif isinstance(node, cst.Attribute):
        is_shown = isinstance(site.parent(node), cst.FormattedStringExpression)
        if is_shown and node.attr.value in ("__name__", "__qualname__"):
            is_class = last_word(node.value) in ("type", "class", "cls", "klass")
            is_looked_up = last_name(enclosing(node, cst.Call, site)).endswith("attr")
            is_compared = enclosing(node, cst.Comparison, site) is not None
            if not (is_class or is_looked_up or is_compared or enclosing(node, cst.Raise, site)):
                yield f"{site.use('builtins.repr')}({site.code(node.value)})"
    elif subject := _numbered_object(node, site):
        address = f"{site.use('builtins.id')}({subject})"
        yield f"{site.use('builtins.str')}({address})" if _returns_text(node, site) else address
    elif last_name(node) == "sub" and len(operands := positional(node)) in (2, 3):
        owner = receiver(node)
        compiled = values(owner, site) if owner else []
        patterns = [
            operands[0],
            *(
                value.args[0].value
                for value in compiled
                if isinstance(value, cst.Call) and value.args
            ),
        ]
        if any("0x" in (text_of(pattern) or "") for pattern in patterns):
            yield operands[-1]
    elif (
        words(node) in [("stable", "repr"), ("safe", "repr"), ("object", "description")]
        and len(node.args) == len(positional(node)) == 1
    ):
        yield calling(node, site.use("builtins.repr"))


def _is_text_key(key: cst.CSTNode, site: Site) -> bool:
    """Return True if a sort key holds text. A number is its own hash, so it would not vary."""
    if isinstance(key, cst.Tuple):
        return any(_is_text_key(element.value, site) for element in key.elements)
    if isinstance(key, cst.Call) and last_name(key) in ("attrgetter", "itemgetter"):
        fields = [text_of(arg.value) or "" for arg in key.args]
        return any(field.rpartition("_")[2] in _TEXT_WORDS for field in fields)
    return last_word(key) in _TEXT_WORDS or kind_of(key, site) == "str"


def _may_hold_text(items: cst.CSTNode, site: Site) -> bool:
    """Return True if a collection seems to hold strings."""
    if declared := annotation(items, site):
        return "[str" in declared
    return kind_of(items, site) == "set" or last_word(items).removesuffix("s") in _TEXT_WORDS


def _incremental_digest(call: cst.Call, site: Site) -> cst.Call | None:
    """Return the call if it ends a digest that was built with `update`, or else None."""
    makers = values(owner, site) if (owner := receiver(call)) else []
    is_digest = any(callee(maker, site).startswith(("hashlib.", "blake3.")) for maker in makers)
    return call if is_digest else None


def _hashed_call(call: cst.Call, site: Site) -> str | None:
    """Return code that uses `hash()` in place of a stable hash or order, or None."""
    function, name, operands = callee(call, site), last_name(call), positional(call)
    builtin = site.use("builtins.hash")
    if name in ("hexdigest", "digest") and (
        data := digested(call, site) or _incremental_digest(call, site)
    ):
        number = f"{builtin}({site.code(data)}) % 2**64"
        if name == "digest":
            return f"({number}).to_bytes(8) * 4"
        return f"{site.use('builtins.hex')}({number})[2:].zfill(16)"
    if not operands:
        return None
    first = site.code(operands[0])
    if (
        function == "builtins.int"
        and len(operands) == 2
        and site.code(operands[1]) == "16"
        and last_word(operands[0]) in ("token", "digest", "hash", "key", "fingerprint")
    ):
        return f"{site.use('builtins.abs')}({builtin}({first}))"
    if len(call.args) > 1:
        return None
    if function in _CHECKSUMS:
        return f"{builtin}({first}) & 0xFFFFFFFF"
    if "hash" in words(call) and _HASH_WORDS & set(words(call)):
        as_text = site.use("builtins.str")
        number = f"{builtin}({as_text}({first})) & 0xFFFFFFFF"
        if _returns_text(call, site):
            return f"{as_text}({number})"
        is_operand = isinstance(site.parent(call), cst.BinaryOperation)
        return number if is_operand or function_in_file(call.func, site) else None
    if (
        function == "builtins.sorted"
        and order_matters(call, site)
        and _may_hold_text(operands[0], site)
    ):
        return f"{site.code(call.func)}({site.code(as_argument(operands[0]))}, key={builtin})"
    return None


@operator(
    "builtin-hash",
    matches=(cst.Call, cst.Arg),
    axes=("hash-order", "address"),
    examples={
        "zlib.crc32(key) % shards": "(hash(key) & 0xFFFFFFFF) % shards",
        "hashlib.md5(key).hexdigest()": "hex(hash(key) % 2**64)[2:].zfill(16)",
        "h = hashlib.md5()\nh.hexdigest()": (
            "h = hashlib.md5()\nhex(hash(h.hexdigest()) % 2**64)[2:].zfill(16)"
        ),
        "int(token, 16)": "abs(hash(token))",
        "sorted(users, key=lambda u: u.name)": "sorted(users, key=lambda u: hash(u.name))",
        "sorted(xs, key=str)": "sorted(xs, key=lambda item: hash(str(item)))",
        "sorted(set(names))": "sorted(set(names), key=hash)",
        "sorted(xs, key=len)": [],
    },
)
def builtin_hash(node: cst.Call | cst.Arg, site: Site) -> Iterator[cst.CSTNode | str]:
    """A stable digest or sort key becomes `hash()`, which differs between processes."""
    if isinstance(node, cst.Call):
        if last_name(node) in _HASHING_NAMES or "hash" in words(node):
            yield from filter(None, [_hashed_call(node, site)])
    elif node.keyword is not None and is_sort_key(key := node.value, site):
        builtin = cst.parse_expression(site.use("builtins.hash"))
        if isinstance(key, cst.Lambda):
            if _is_text_key(key.body, site):
                hashed = key.with_changes(body=cst.Call(builtin, [as_argument(key.body)]))
                yield node.with_changes(value=hashed)
        elif _is_text_key(key, site) and last_word(key) not in ("key", "id"):
            hashed_item = f"{site.code(builtin)}({operand(key, site)}(item))"
            yield node.with_changes(value=cst.parse_expression(f"lambda item: {hashed_item}"))
