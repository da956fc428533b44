"""The gate of `examples/pipeline` holds, and guards every mutant. It needs scikit-learn."""


def test_the_gate_holds_and_no_mutant_is_missed(project):
    project.copy("examples/pipeline").run("gate", "check", expect=0)
    mutants = project.run("mutate", expect=0).mutants
    assert {"drop-sort", "drop-seed", "drop-clamp"} <= {mutant["operator"] for mutant in mutants}
