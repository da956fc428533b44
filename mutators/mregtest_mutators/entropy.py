"""The operators that remove seeds, and replace seeded generators and derived identifiers."""

import sys
from collections.abc import Iterator

import libcst as cst

from mregtest import Parameter, Site, operator
from mregtest_mutators.apis import FRESH_IDS, GENERATORS, GLOBAL_DRAWS, NUMPY_DRAWS, PYTHON_DRAWS
from mregtest_mutators.flow import annotation, function_in_file
from mregtest_mutators.identity import digested, is_serial_number
from mregtest_mutators.options import changed, dropped, is_an_input, options_in
from mregtest_mutators.parameters import (
    can_be_left_out,
    default_sources,
    methods_called_on,
    passed_on_to,
    receiving_parameter,
)
from mregtest_mutators.syntax import (
    ancestors,
    argument,
    callee,
    calling,
    inside,
    is_literal,
    is_name,
    last_name,
    last_word,
    method_called_on,
    positional,
    receiver,
    split_name,
    target_of,
    values,
    with_value,
    without,
)

_SEEDING = {
    *("seed", "reseed", "manual_seed", "manual_seed_all", "set_seed", "set_random_seed"),
    *("seed_instance", "seed_everything"),
}
_GENERATOR_WORDS = {"rng", "prng", "random", "rand", "rnd", "rs", "seed", "generator"}
_LIBRARIES = {"random", "numpy", "secrets", "torch", "jax"}
_SEED_TAKERS = {"check_random_state", "create_random_state", "create_py_random_state"}
_NUMPY_DRAWS = {*NUMPY_DRAWS, "integers"}
ENTROPY_SOURCES = {"random", "numpy.random", *GENERATORS, *GLOBAL_DRAWS, *FRESH_IDS}
_ZEROS = ("0", "0.0", "0.")
_ID_WORDS = {"id", "uid", "uuid", "guid", "token", "name", "key", "tag", "suffix", "boundary"}


def _is_seed_name(name: str) -> bool:
    """Return True for a name such as `seed`, `rng` or `random_state`."""
    named = split_name(name)
    return named[-1:] in (("seed",), ("rng",), ("prng",)) or named[-2:] == ("random", "state")


def _carries_seed(node: cst.CSTNode | None) -> bool:
    return _is_seed_name(last_name(node))


def _passes_generator(arg: cst.Arg) -> bool:
    """Return True for an argument such as `random=self.random` or `generator=rng`.

    The value is checked too, because these keywords can mean other things.
    """
    is_generator = _carries_seed(arg.value) or last_word(arg.value) == "random"
    return last_name(arg.keyword) in ("random", "generator", "rand") and is_generator


def _defaults_to_entropy(parameter: Parameter) -> bool:
    """Return True if the global generator or a new one stands in for a missing argument."""
    return not default_sources(parameter).isdisjoint(ENTROPY_SOURCES)


def _only_seeds(parameter: Parameter) -> bool:
    """Return True if a parameter is given to what makes or seeds a generator, and is not one."""
    takers = passed_on_to(parameter)
    names = {taker.rpartition(".")[2] for taker in takers if taker}
    seeds = takers & GENERATORS or names & {*_SEED_TAKERS, *_SEEDING}
    return bool(seeds) and not methods_called_on(parameter)


def _unseeded(call: cst.Call, arg: cst.Arg, site: Site) -> cst.Call | None:
    """Return the call without the seed or generator in `arg`, or None if it cannot go."""
    if arg.star or is_name(arg.value, "None"):
        return None
    receiving = receiving_parameter(call, arg, site)
    name = receiving.name if receiving else last_name(arg.keyword or arg.value)
    if not (_is_seed_name(name) or _passes_generator(arg)):
        is_injected = receiving and not is_literal(arg.value) and _defaults_to_entropy(receiving)
        return without(call, arg) if is_injected and can_be_left_out(call, arg, site) else None
    if receiving is not None and receiving.default is None:
        # Only a seed, not a generator, can be None.
        can_be_none = _only_seeds(receiving) or "None" in (receiving.annotation or "")
        return with_value(call, arg, "None") if can_be_none else None
    is_in_file = receiving is not None and function_in_file(call.func, site) is not None
    if arg.keyword is not None or (is_in_file and arg is call.args[-1]):
        return without(call, arg)
    library = callee(call, site).partition(".")[0]
    is_inherited = is_name(receiver(call), "self") or last_name(receiver(call)) == "super"
    is_foreign = is_inherited or (
        library not in sys.stdlib_module_names and bool(callee(call, site))
    )
    is_seed = isinstance(arg.value, cst.Name | cst.Attribute) and not name.endswith("rng")
    takes_none = receiving is not None and receiving.default == "None"
    if is_seed and (takes_none or (is_foreign and not is_in_file)):
        return with_value(call, arg, "None")
    return without(call, arg) if can_be_left_out(call, arg, site) else None


def _without_pinned_option(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode]:
    """Yield the node without a seed in a dict of parameters, or with a model that samples."""
    is_call = isinstance(node, cst.Call) and callee(node, site) != "builtins.dict"
    for option in options_in(node):
        is_zero = isinstance(option.value, cst.BaseNumber) and site.code(option.value) in _ZEROS
        if option.name == "temperature" and is_zero:
            yield dropped(option, site, if_required="1")
        elif option.name == "do_sample" and is_name(option.value, "False"):
            yield changed(option, "True")
        elif not is_call and _is_seed_name(option.name) and is_an_input(option, site):
            yield dropped(option, site)


@operator(
    "drop-seed",
    matches=(cst.Call, cst.Expr, cst.Dict, cst.Assign),
    axes=("entropy", "state"),
    examples={
        "random.Random(seed)": "random.Random()",
        "import numpy as np\nnp.random.PCG64(7)": "import numpy as np\nnp.random.PCG64()",
        "random.seed(42)": "pass",
        "frame.sample(5, random_state=1)": "frame.sample(5)",
        "def make(n, seed=None): ...\nmake(3, s)": "def make(n, seed=None): ...\nmake(3)",
        "torch.randn(3, generator=rng)": "torch.randn(3)",
        "super().__init__(size, seed)": "super().__init__(size, None)",
        "check_random_state(0)": "check_random_state(None)",
        "from dice import roll\nroll(6, mine)\n# file: dice.py\n"
        "import random\ndef roll(sides, source=random): ...": "from dice import roll\nroll(6)",
        "PARAMS = {'depth': 3, 'random_state': 7}": "PARAMS = {'depth': 3}",
        "params['seed'] = seed": "pass",
        "client.complete(prompt, temperature=0)": "client.complete(prompt)",
        "report = {'seed': self.seed}": [],
        "def draw(rng): ...\ndraw(rng=rng)": [],
        "random.Random(None)": [],
        "from lib import rng\nrng.setstate(random_state)": [],
    },
)
def drop_seed(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode]:
    """A seed, a generator or `temperature=0` is no longer passed on, so the result is random."""
    yield from _without_pinned_option(node, site)
    if isinstance(node, cst.Expr):
        if (
            isinstance(call := node.value, cst.Call)
            and last_name(call) in _SEEDING
            and call.args
            and not is_name(call.args[0].value, "None")
        ):
            yield cst.Pass()
    elif not isinstance(node, cst.Call):
        return
    elif callee(node, site) in GENERATORS:
        if node.args and not is_name(node.args[0].value, "None"):
            yield without(node, node.args[0])
    elif last_name(node) in _SEED_TAKERS and len(node.args) == 1:
        if not is_name(node.args[0].value, "None"):
            yield with_value(node, node.args[0], "None")
    elif (
        last_name(node) not in (*_SEEDING, "setstate", "set_state")
        and callee(node, site) != "builtins.dict"
    ):
        yield from filter(None, (_unseeded(node, arg, site) for arg in node.args))


def _library(call: cst.Call, site: Site) -> str | None:
    """Return "random" or "numpy.random" for a draw from the program's own generator, or None."""
    owner, method = receiver(call), last_name(call)
    if owner is None or (method not in PYTHON_DRAWS and method not in _NUMPY_DRAWS):
        return None
    if (site.resolve(owner) or "").partition(".")[0] in _LIBRARIES:
        return None
    makers = {callee(value, site) for value in [owner, *values(owner, site)]} & GENERATORS
    declared = annotation(owner, site)
    is_named_so = last_word(owner) in _GENERATOR_WORDS or _carries_seed(owner)
    if not (makers or is_named_so or "Random" in declared or "random.Generator" in declared):
        return None
    if (method in PYTHON_DRAWS) != (method in _NUMPY_DRAWS):
        return "random" if method in PYTHON_DRAWS else "numpy.random"
    methods = {method_called_on(use, site) for use in site.reads(owner)}
    is_numpy = (
        any(maker.startswith("numpy") for maker in makers)
        or any(name in declared for name in ("Generator", "RandomState"))
        or not methods.isdisjoint(_NUMPY_DRAWS - PYTHON_DRAWS)
        or any(argument(call, name) for name in ("size", "p", "replace", "low", "high"))
        or len(call.args) not in {"random": [0], "choice": [1], "shuffle": [1]}.get(method, [2])
    )
    return "numpy.random" if is_numpy else "random"


@operator(
    "global-rng",
    matches=cst.Call,
    axes=("entropy", "state"),
    examples={
        "self.rng.choice(peers)": "random.choice(peers)",
        "rng.normal(size=3)": "numpy.random.normal(size=3)",
        "rng.integers(0, 9)": "numpy.random.randint(0, 9)",
        "g = numpy.random.default_rng(1)\ng.random()": (
            "g = numpy.random.default_rng(1)\nnumpy.random.random()"
        ),
        "random.choice(peers)": [],
        "frame.sample(3)": [],
    },
)
def global_rng(node: cst.Call, site: Site) -> Iterator[cst.CSTNode]:
    """A draw comes from the global generator in place of the program's own seeded one."""
    if library := _library(node, site):
        method = last_name(node)
        if any(argument(node, name) for name in ("endpoint", "axis", "dtype", "out", "shuffle")):
            yield calling(node, f"{site.use('numpy.random.default_rng')}().{method}")
        else:
            yield calling(node, site.use(f"{library}.{method.replace('integers', 'randint')}"))


def _becomes_an_id(node: cst.CSTNode, site: Site) -> bool:
    """Return True if a value seems to be used as an identifier, or put into an f-string."""
    parent = site.parent(node)
    if isinstance(parent, cst.Subscript):
        parent = site.parent(parent)
    if isinstance(parent, cst.Return):
        return site.function.lower().rpartition("_")[2] in _ID_WORDS
    name = parent.keyword if isinstance(parent, cst.Arg) else target_of(parent)
    return last_word(name) in _ID_WORDS or isinstance(parent, cst.FormattedStringExpression)


def _is_seeded(library: str, draw: cst.Call, site: Site) -> bool:
    """Return True if the file of a draw gives a seed to the global generator of this library."""
    *_, module = ancestors(draw, site)
    return any(
        call.args and callee(call, site) == f"{library}.seed"
        for call in inside(module, cst.Call, site)
    )


@operator(
    "fresh-entropy",
    matches=cst.Call,
    axes=("entropy",),
    examples={
        "uuid.uuid5(SPACE, name)": "uuid.uuid4()",
        "uuid.UUID(int=n, version=4)": "uuid.uuid4()",
        "job_id = hashlib.sha1(spec).hexdigest()[:8]": "job_id = uuid.uuid4().hex[:8]",
        "rng.randbytes(16)": "os.urandom(16)",
        "job_id = next(self._ids)": "job_id = uuid.uuid4().int",
        "random.seed(7)\nrandom.shuffle(deck)": "random.seed(7)\nrandom.Random().shuffle(deck)",
        "numpy.random.seed(7)\nnoise = numpy.random.rand(3)": (
            "numpy.random.seed(7)\nnoise = numpy.random.RandomState().rand(3)"
        ),
        "numpy.random.seed(7)\nrandom.shuffle(deck)": [],
        "uuid.UUID(text)": [],
    },
)
def fresh_entropy(node: cst.Call, site: Site) -> Iterator[cst.CSTNode | str]:
    """A value that was derived from the input or the seed becomes a random one."""
    function, name = callee(node, site), last_name(node)
    is_built = function == "uuid.UUID" and any(
        argument(node, keyword) for keyword in ("int", "bytes", "version")
    )
    if is_built or function in ("uuid.uuid3", "uuid.uuid5"):
        yield f"{site.use('uuid.uuid4')}()"
    elif function in GLOBAL_DRAWS:
        if _is_seeded(library := function.rpartition(".")[0], node, site):
            unseeded = "random.Random" if library == "random" else "numpy.random.RandomState"
            yield calling(node, f"{site.use(unseeded)}().{function.rpartition('.')[2]}")
    elif name == "hexdigest" and digested(node, site) and _becomes_an_id(node, site):
        yield f"{site.use('uuid.uuid4')}().hex"
    elif is_serial_number(node, site) and _becomes_an_id(node, site):
        yield f"{site.use('uuid.uuid4')}().int"
    elif (
        name in ("randbytes", "getrandbits") and len(positional(node)) == 1 and _library(node, site)
    ):
        yield calling(node, site.use("os.urandom" if name == "randbytes" else "secrets.randbits"))
