"""Exports the zoo's models with torch. This package runs in an environment of its own."""
