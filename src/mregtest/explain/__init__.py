"""From the cause of a difference to its source lines, and on to a tested patch."""
