"""What the code under audit puts out beside its results. Each module watches one kind."""
