"""`conform` and `mutate` on the kernel example."""

import pytest


def test_the_kernel_passes_six_of_six(project):
    project.copy("examples/kernel")
    result = project.run("conform", "adapters.py:KernelAdapter", "--runs", 2, expect=0)
    assert [check["passed"] for check in result.report["checks"]] == [True] * 6


# For each check, the length of the shortest sequence that fails it, and words of its reason.
FAILURES = {
    "atomicity": (1, "state.moves went from 0 to 1"),
    "determinism": (2, "Cause: hash-order"),
    "snapshot-isolation": (0, "state.valves"),
    "model-alignment": (1, "state.generation is 0"),
}
THREE_FAULTS = """
    from adapters import AliasedSnapshot, PartialRollback, SemanticMismatch

    class ThreeFaults(AliasedSnapshot):
        class kernel_type(PartialRollback.kernel_type, SemanticMismatch.kernel_type):
            pass
    """


def assert_only_these_fail(report, *names):
    failed = {check["name"]: check for check in report["checks"] if check["passed"] is False}
    assert set(failed) == set(names)
    for name, check in failed.items():
        length, words = FAILURES[name]
        assert len(check["actions"]) == length
        assert words in check["reason"]


def test_three_faults_in_one_adapter_fail_their_checks_and_no_other(project):
    project.copy("examples/kernel").write({"faults.py": THREE_FAULTS})
    result = project.run("conform", "faults.py:ThreeFaults", "--runs", 1, expect=1)
    assert_only_these_fail(result.report, "atomicity", "snapshot-isolation", "model-alignment")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("adapter", "runs", "check"),
    [
        ("PartialRollback", 1, "atomicity"),
        ("OrderDependent", 2, "determinism"),
        ("AliasedSnapshot", 1, "snapshot-isolation"),
        ("SemanticMismatch", 1, "model-alignment"),
    ],
)
def test_a_faulty_adapter_fails_its_check_and_no_other(project, adapter, runs, check):
    project.copy("examples/kernel")
    result = project.run("conform", f"adapters.py:{adapter}", "--runs", runs, expect=1)
    assert_only_these_fail(result.report, check)


@pytest.mark.thorough
def test_mutate_flags_the_dropped_fence_rollback_and_copy(project):
    project.copy("examples/kernel")
    result = project.run("mutate", "--runs", 1, "--operators", "drop-fence,drop-rollback,drop-copy")
    assert result.scenario["kind"] == "adapter"
    assert {
        (mutant["operator"], mutant["function"], mutant["verdict"]) for mutant in result.mutants
    } == {
        ("drop-fence", "Kernel.move", "flagged"),
        ("drop-fence", "Kernel.claim", "flagged"),
        ("drop-rollback", "Kernel.move", "flagged"),
        ("drop-copy", "Kernel.move", "flagged"),
        ("drop-copy", "Kernel.snapshot", "flagged"),
    }
