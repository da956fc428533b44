"""The `conform` command: six checks of a stateful system behind an adapter."""
