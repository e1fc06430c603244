"""Each module here is the verb of its name and defines `command`. It is imported only when it runs.

A verb parses, calls into the subpackage that does the job, and prints. `click.pass_obj` gives it the `World`.
"""
