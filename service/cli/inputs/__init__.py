"""Reads documents from files, directories and standard input."""
