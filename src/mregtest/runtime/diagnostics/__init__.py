"""The experiments that `explain` runs in the user's process to find where a difference enters."""
