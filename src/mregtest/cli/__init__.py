"""The command line. Each command parses its arguments, calls one function and shows the result."""
