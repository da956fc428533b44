"""The data of the gate, and the rules that choose and check it."""
