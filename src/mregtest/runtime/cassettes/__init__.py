"""Answers HTTP requests from a file, with the network closed and secrets kept out."""
