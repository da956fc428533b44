"""What the controller and a worker say to each other."""

WORKER_DIR_VARIABLE = "MREGTEST_WORKER_DIR"  # Each process that a worker starts inherits it.
BOOT_FILE, REQUEST_FILE, STATUS_FILE = "boot", "request", "status"  # In that folder.
