"""What a team that bills customers knows about its own code. It uses all five hooks."""

import decimal
import os
from pathlib import Path

import mregtest

EXAMPLE = """\
from shop import price, show
show(price(9, currency='EUR'), currency='EUR')
# file: shop/__init__.py
from .money import price, show
# file: shop/money.py
def price(cents, currency): ...
def show(amount, currency=None): ...
"""


@mregtest.hookimpl
def mregtest_operators():
    # Imported here, since this module is also loaded in every replayed process.
    import libcst
    import libcst.matchers as m

    @mregtest.operator(
        "drop-rounding-mode",
        matches=m.Call(func=m.Attribute(attr=m.Name("quantize")), args=[m.Arg(), m.Arg()]),
        axes=["decimal-rounding"],
        examples={"price.quantize(CENT, ROUND_HALF_UP)": "price.quantize(CENT)"},
    )
    def drop_rounding_mode(node, site):
        """An amount is rounded however the ambient decimal context says."""
        yield f"{site.code(node.func)}({site.code(node.args[0].value)})"

    @mregtest.operator(
        "drop-currency",
        matches=m.Arg(keyword=m.Name("currency")),
        axes=["locale"],
        examples={EXAMPLE: "from shop import price, show\nshow(price(9, currency='EUR'))"},
    )
    def drop_currency(node, site):
        """A currency is no longer passed, so the function's default applies."""
        function = site.definition(site.parent(node).func)
        parameters = (function and function.parameters) or ()
        if any(one.name == "currency" and one.default is not None for one in parameters):
            yield libcst.RemoveFromParent()

    return [drop_rounding_mode, drop_currency]


def set_rounding(mode):
    decimal.DefaultContext.rounding = decimal.getcontext().rounding = mode


@mregtest.hookimpl
def mregtest_axes():
    modes = [decimal.ROUND_HALF_UP, decimal.ROUND_DOWN, decimal.ROUND_HALF_EVEN]
    return [mregtest.Axis(name="decimal-rounding", values=modes, apply=set_rounding)]


@mregtest.hookimpl
def mregtest_encode(value):
    """An invoice counts by its total, and not by when it was printed."""
    if type(value).__name__ == "Invoice":
        return {"total": value.total}
    return None


@mregtest.hookimpl
def mregtest_filter_mutant(mutant):
    if mutant["path"].endswith("debug.py"):
        return "debug output is never billed"
    return None


@mregtest.hookimpl
def mregtest_report(report):
    if file := os.environ.get("BILLING_SUMMARY"):
        lines = (f"{mutant['operator']} {mutant['verdict']}\n" for mutant in report["mutants"])
        Path(file).write_text("".join(lines), encoding="utf-8")
