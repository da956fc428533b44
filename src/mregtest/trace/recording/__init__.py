"""Records what the code under audit puts out during a test."""
