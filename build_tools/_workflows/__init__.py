"""The commands as functions: each composes the stages."""
