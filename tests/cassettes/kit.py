"""What the tests of cassettes and of the repair example share."""

from dataclasses import dataclass


def only_clients(*kept):
    """Files that hide the others: vcrpy imports all that it finds, which outlasts a run."""
    clients = {"aiohttp", "httpx", "httpx2", "requests", "tornado", "urllib3"}
    return {f"{name}.py": "raise ImportError" for name in clients - {*kept}}


ONLY_URLLIB = only_clients()
BRANCHES = ["hit", "degraded", "miss", "retry"]


@dataclass
class Fault:
    edits: list[tuple[str, str, str]]
    verdict: str
    causes: list[str]
    words: list[str]

    def check(self, project, runs):
        for edit in self.edits:
            project.edit(*edit)
        entry = project.run("replay", "scenarios.py:hit", "--runs", runs, expect=1).scenario
        assert (entry["verdict"], entry["causes"]) == (self.verdict, self.causes)
        assert all(words in entry["reason"] for words in self.words), entry["reason"]


FAULTS = {
    "a memoised result": Fault(
        [("repair/model.py", "def complete(", "import functools\n@functools.cache\ndef complete(")],
        "state-leak",
        ["state"],
        ["memoised result"],
    ),
    "a growing module dict": Fault(
        [
            ("repair/pipeline.py", "\nTape =", "\nJOBS = {}\nTape ="),
            ("repair/pipeline.py", "    return diff", "    JOBS[len(JOBS)] = job\n    return diff"),
        ],
        "state-leak",
        ["state"],
        ["repair.pipeline.JOBS keeps changing"],
    ),
    "a set in the prompt": Fault(
        [
            (
                "repair/prompt.py",
                "sorted({fix.advice for fix in fixes})",
                "{f.advice for f in fixes}",
            )
        ],
        "unstable",
        ["hash-order"],
        ["nearest recorded request", "| Advice: "],
    ),
    "an edited cassette": Fault(
        [("replays/cassettes/hit.json", "return 0.0", "return 1.0")],
        "error",
        [],
        ["'hit' was edited", "mregtest cassettes record scenarios.py:hit"],
    ),
    "a drifting constant": Fault(
        [("repair/budget.py", "PRICE_PER_TOKEN = 3", "PRICE_PER_TOKEN = 4")],
        "changed",
        [],
        ["The constant 'price' drifted"],
    ),
}
