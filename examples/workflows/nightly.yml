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
      - name: Install the project
        run: python -m pip install -e . "mregtest[http]"
      - name: Restore the history, which tells the budget what is overdue
        uses: actions/cache/restore@v4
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
      - uses: actions/upload-artifact@v4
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
      - name: Install the project
        run: python -m pip install -e . "mregtest[http]"
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - name: Restore the history
        uses: actions/cache/restore@v4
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
        uses: actions/cache/save@v4
        with:
          path: .mregtest
          key: mregtest-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/audit/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: audit
          path: ${{ runner.temp }}/audit
          overwrite: true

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
      - name: Install the project
        run: python -m pip install -e . "mregtest[http]"
      - name: Ask the live services whether the cassettes still hold
        if: ${{ hashFiles('replays/cassettes.lock') != '' }}
        env:
          SERVICE_API_KEY: ${{ secrets.SERVICE_API_KEY }} # Whatever your scenarios need.
        run: mregtest cassettes drift
