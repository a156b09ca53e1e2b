"""What would compile, for which archs and why. Nothing here runs a tool or writes a file."""
