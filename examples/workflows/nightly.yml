# Copy to .github/workflows/. Four shards audit the project, and one job merges their reports
# and keeps the history.
name: Nightly audit

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs at once would each save a history that lacks the other.
concurrency:
  group: nightly-audit

env:
  PYTHON_VERSION: "3.13"
  # Fill in where pip finds mregtest, which is not on PyPI: a path such as ./vendor/mregtest, or a
  # git URL of the form git+https://HOST/PATH@COMMIT.
  MREGTEST_SOURCE: ""

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - name: Install the project, mregtest, and vcrpy for cassettes
        run: python -m pip install -e . "${MREGTEST_SOURCE:?fill it in}" "vcrpy>=8.2.1"
      - name: Restore the history, which tells the budget what is overdue
        uses: actions/cache/restore@v5
        with:
          path: .mregtest
          key: mregtest-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: mregtest-history-
      - name: Audit one shard
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        # Exit code 1 is a finding, which the merge reports for all shards together.
        run: >-
          mregtest audit --shard "$SHARD/$SHARDS" --budget 30m --fresh-world-seed "$GITHUB_RUN_ID"
          --json "$RUNNER_TEMP/shard-$SHARD.json" || test $? -eq 1
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard-${{ matrix.shard }}.json
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - name: Install the project, mregtest, and vcrpy for cassettes
        run: python -m pip install -e . "${MREGTEST_SOURCE:?fill it in}" "vcrpy>=8.2.1"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - name: Restore the history
        id: history
        uses: actions/cache/restore@v5
        with:
          path: .mregtest
          key: mregtest-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: mregtest-history-
      - name: Merge the shards into one audit
        run: >-
          mregtest merge "$RUNNER_TEMP"/shards/*.json --json "$RUNNER_TEMP/audit/report.json"
          --html "$RUNNER_TEMP/audit/report.html" --markdown "$RUNNER_TEMP/audit/summary.md"
      - name: Save the history, also of an audit that failed
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: .mregtest
          key: mregtest-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/audit/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: audit
          path: ${{ runner.temp }}/audit
          overwrite: true
      # GitHub evicts a cache that was unused for a week, or when the repository's caches are full.
      - name: Fail if the history was lost
        if: ${{ !cancelled() && steps.history.outcome == 'success' && !steps.history.outputs.cache-matched-key && github.run_number > 1 }}
        run: |
          message="The Actions cache holds no earlier audit. This run starts a new history, so every miss counts as new."
          echo "**$message**" >> "$GITHUB_STEP_SUMMARY"
          echo "::error title=The audit history was lost::$message"
          exit 1

  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - name: Install the project, mregtest, and vcrpy for cassettes
        run: python -m pip install -e . "${MREGTEST_SOURCE:?fill it in}" "vcrpy>=8.2.1"
      - name: Ask the live services whether the cassettes still hold
        if: ${{ hashFiles('replays/cassettes.lock') != '' }}
        env:
          SERVICE_API_KEY: ${{ secrets.SERVICE_API_KEY }} # Whatever your scenarios need.
        run: mregtest cassettes drift
