"""Many launches at once, with edits, kills and `gc` among them: python -m tests.soak --help

`run` has the machine and what each seat was promised, `scenes` what people do there, and `checks` what must
hold at the end.
"""
