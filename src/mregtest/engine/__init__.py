"""Starting and bounding the processes that run the user's code."""
