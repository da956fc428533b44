"""Packets: an audit's report and evidence in one file, which can be sealed and verified."""
