"""Runs a wheel's smoke cases. Copied into each wheel, so it imports only torch and the stdlib."""
