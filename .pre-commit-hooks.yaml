- id: mregtest-scan
  name: mregtest scan
  description: Find determinism hazards in Python source without running it.
  entry: mregtest scan
  language: python
  types: [python]
  exclude: '(^|/)(tests?/|test_[^/]*\.py$|[^/]*_test\.py$|conftest\.py$)'
  require_serial: true
- id: mregtest-gate
  name: mregtest gate
  description: Run the scenarios of replays/gate.lock, in the project's own environment.
  entry: mregtest gate check
  language: system
  pass_filenames: false
  always_run: true
