# Copy to .github/workflows/. Fails a pull request that makes a scenario unstable, changes a
# recorded hash, or adds code whose regressions no scenario would notice.
name: Determinism

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: determinism-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # --since needs the merge base.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the project
        run: python -m pip install -e . "mregtest[http]"
      - name: Replay the scenarios, and mutate the changed lines
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          # The same worlds for each push, so that a result changes only with the code.
          FRESH_SEED: 1000${{ github.event.pull_request.number }}
        run: >-
          mregtest audit --since "$BASE" --fresh-world-seed "$FRESH_SEED"
          --markdown "$RUNNER_TEMP/summary.md" --html "$RUNNER_TEMP/report.html"
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: determinism-report
          path: ${{ runner.temp }}/report.html
