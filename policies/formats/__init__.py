"""Parsers and editors of the file formats that people and other programs write. They know nothing of roles or seats.

`documents` reads text, JSON, YAML and TOML into models. The others each handle one format: KDL, Markdown and its
frontmatter, edits to JSONC, git's own files, and lists that were typed as one string.
"""
