"""Lists the library calls whose results vary between runs, for the operators and the scan."""

# The axes through which an order can be arbitrary.
ORDER_AXES = ("hash-order", "dir-order", "address", "schedule", "row-order")

LISTING_FUNCTIONS = {"os.listdir", "os.scandir", "glob.glob", "glob.iglob"}
LISTING_METHODS = {"iterdir", "glob", "rglob"}
WALKS = {"os.walk", "os.fwalk"}

CLOCK_READS = {
    *("time.time", "time.time_ns", "datetime.date.today", "datetime.datetime.now"),
    *("datetime.datetime.utcnow", "datetime.datetime.today", "pandas.Timestamp.now"),
    *("pandas.Timestamp.today", "pandas.Timestamp.utcnow"),
}
TIMERS = {"time.monotonic", "time.monotonic_ns", "time.perf_counter", "time.perf_counter_ns"}

# These read the clock when the argument with this name and position is left out.
DEFAULTS_TO_NOW = {
    **dict.fromkeys(("time.gmtime", "time.localtime", "time.ctime", "time.asctime"), ("", 0)),
    "time.strftime": ("", 1),
    "email.utils.formatdate": ("timeval", 0),
    "gzip.GzipFile": ("mtime", 4),
    "gzip.compress": ("mtime", 2),
}

# These take fresh entropy unless their first argument is a seed.
GENERATORS = {
    "random.Random",
    *(
        f"numpy.random.{name}"
        for name in (
            *("default_rng", "RandomState", "SeedSequence", "PCG64", "PCG64DXSM", "MT19937"),
            *("Philox", "SFC64"),
        )
    ),
}
PYTHON_DRAWS = {
    *("random", "uniform", "randint", "randrange", "choice", "choices", "sample", "shuffle"),
    *("gauss", "normalvariate", "lognormvariate", "expovariate", "betavariate", "gammavariate"),
    *("paretovariate", "weibullvariate", "vonmisesvariate", "triangular", "getrandbits"),
    "randbytes",
}
NUMPY_DRAWS = {
    *("random", "uniform", "randint", "choice", "shuffle", "triangular", "rand", "randn"),
    *("random_sample", "permutation", "normal", "standard_normal", "binomial", "poisson"),
    *("exponential", "beta", "gamma", "geometric", "lognormal", "multinomial", "dirichlet"),
    *("multivariate_normal", "laplace", "pareto", "zipf", "weibull", "chisquare", "bytes"),
}
GLOBAL_DRAWS = {
    *(f"random.{name}" for name in PYTHON_DRAWS),
    *(f"numpy.random.{name}" for name in NUMPY_DRAWS),
}
FRESH_IDS = {"uuid.uuid1", "uuid.uuid4", "uuid.uuid6", "uuid.uuid7"}
