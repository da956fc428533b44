"""What a worker does to keep the user's code to the copy and within its limits."""
