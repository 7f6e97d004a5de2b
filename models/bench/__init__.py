"""Checks the zoo's models, and times them beside other runtimes."""
