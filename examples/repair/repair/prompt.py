"""What the model is asked."""

from repair.store import Fix

SYSTEM = "You repair Python code. Answer with the whole corrected file and nothing else."


def build_prompt(source: str, error: str, fixes: tuple[Fix, ...], rejection: str | None) -> str:
    lines = [f"The error: {error}"]
    lines += [f"Advice: {advice}" for advice in sorted({fix.advice for fix in fixes})]
    if rejection:
        lines.append(f"Your last answer was rejected: {rejection}")
    return "\n".join([*lines, "The file:", source])
