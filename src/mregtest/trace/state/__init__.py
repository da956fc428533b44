"""What outlives a call: one walker of objects, and two ways to tell that they have changed."""
