"""The built-in axes: what differs between worlds, and how it is made to."""
