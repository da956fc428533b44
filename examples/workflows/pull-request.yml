# Copy to .github/workflows/. Fails a pull request that breaks the gate, makes a test depend on the
# world, or adds code whose regressions no scenario would notice.
name: Determinism

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: determinism-${{ github.ref }}
  cancel-in-progress: true

env:
  # Fill in where pip finds mregtest, which is not on PyPI: a path such as ./vendor/mregtest, or a
  # git URL of the form git+https://HOST/PATH@COMMIT.
  MREGTEST_SOURCE: ""

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # --since needs the parents of the merge commit.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the project, mregtest, and vcrpy for cassettes
        run: python -m pip install -e . "${MREGTEST_SOURCE:?fill it in}" "vcrpy>=8.2.1"
      - name: Check the gate that `mregtest gate update` wrote
        run: mregtest gate check
      - name: Replay the scenarios, and mutate the changed lines
        if: ${{ !cancelled() }}
        env:
          # The same worlds for each push, so that a result changes only with the code.
          FRESH_SEED: 1000${{ github.event.pull_request.number }}
        # HEAD merges the pull request into its target branch. Its first parent is that branch as
        # it was merged, so the difference holds nobody else's commits.
        run: >-
          mregtest audit --since "HEAD^1" --fresh-world-seed "$FRESH_SEED"
          --markdown "$RUNNER_TEMP/summary.md" --html "$RUNNER_TEMP/report.html"
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: determinism-report
          path: ${{ runner.temp }}/report.html
