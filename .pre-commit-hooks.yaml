- id: mregtest-scan
  name: mregtest scan
  description: Find determinism hazards in Python source without running it.
  entry: mregtest scan
  language: python
  types: [python]
  exclude: '(^|/)(tests?/|test_[^/]*\.py$|[^/]*_test\.py$|conftest\.py$)'
  require_serial: true
