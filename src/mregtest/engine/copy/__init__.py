"""The private copy of the project, in which all runs happen."""
