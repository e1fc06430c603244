"""The verbs of `base.verbs`. Those that belong together share a module, which is imported only when one runs.

The verb NAME is the click command `NAME_command`. It parses, calls into the subpackage that does the job, and prints.
`click.pass_obj` gives it the `World`. Its help begins with its sentence in the table, and goes on with its docstring.
"""
