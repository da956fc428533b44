"""What the controller and a worker say to each other."""
