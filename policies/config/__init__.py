"""The four-scope `.oxagen` config: schema, resolver, edits, trust rules and the text for a seat. No file access."""
