"""The rules of mutation testing: trust, plan, confirm and decide. None of them runs anything."""
