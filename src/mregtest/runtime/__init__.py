"""What runs inside the user's process. Never imports libcst, rich or click."""
