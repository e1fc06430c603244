"""Parsers and editors of the file formats that people and other programs write. They know nothing of roles or seats."""
