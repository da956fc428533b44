import pytest


def test_the_kernel_passes_six_of_six(project):
    project.copy("examples/kernel")
    result = project.run("conform", "adapters.py:KernelAdapter", "--runs", 2, expect=0)
    assert [check["passed"] for check in result.report["checks"]] == [True] * 6


@pytest.mark.parametrize(
    ("adapter", "runs", "check", "length", "words"),
    [
        ("PartialRollback", 1, "atomicity", 1, "state.moves went from 0 to 1"),
        pytest.param(
            "OrderDependent", 2, "determinism", 2, "Cause: hash-order", marks=pytest.mark.thorough
        ),
        ("AliasedSnapshot", 1, "snapshot-isolation", 0, "state.valves"),
        ("SemanticMismatch", 1, "model-alignment", 1, "state.generation is 0"),
    ],
)
def test_a_faulty_adapter_fails_its_check_and_no_other(
    project, adapter, runs, check, length, words
):
    project.copy("examples/kernel")
    result = project.run("conform", f"adapters.py:{adapter}", "--runs", runs, expect=1)
    (failed,) = (it for it in result.report["checks"] if it["passed"] is False)
    assert (failed["name"], len(failed["actions"])) == (check, length)
    assert words in failed["reason"]


def test_mutate_flags_the_dropped_fence_rollback_and_copy(project):
    project.copy("examples/kernel")
    result = project.run("mutate", "--runs", 1, "--operators", "drop-fence,drop-rollback,drop-copy")
    assert result.scenario["kind"] == "adapter"
    assert {(it["operator"], it["function"], it["verdict"]) for it in result.mutants} == {
        ("drop-fence", "Kernel.move", "flagged"),
        ("drop-fence", "Kernel.claim", "flagged"),
        ("drop-rollback", "Kernel.move", "flagged"),
        ("drop-copy", "Kernel.move", "flagged"),
        ("drop-copy", "Kernel.snapshot", "flagged"),
    }
