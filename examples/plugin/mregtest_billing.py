"""What a team that bills customers knows about its own code. It uses all five hooks."""

import decimal
import os
from pathlib import Path

import mregtest


@mregtest.hookimpl
def mregtest_operators():
    # Imported here, since this module is also loaded in every replayed process.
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

    return [drop_rounding_mode]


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
