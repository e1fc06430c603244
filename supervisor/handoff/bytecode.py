"""Making the one bytecode file that `load` reads."""

import ast
import marshal
import os


def import_and_cache(names: list[str], sources: list[str], compiled_from: object, cache: str) -> None:
    for name in names:
        __import__(f"{__package__}.{name}")
    staged = f"{cache}.{os.getpid()}"
    try:
        with open(staged, "wb") as file:
            file.write(marshal.dumps((compiled_from, list(map(_compiled, sources)))))  # type: ignore[arg-type]
        os.replace(staged, cache)
    except OSError:
        pass  # a read-only install imports them one by one


def _compiled(source: str) -> object:
    with open(source, "rb") as file:
        tree = _WithoutTypes().visit(ast.parse(file.read(), source))
    return compile(tree, source, "exec", optimize=2)


class _WithoutTypes(ast.NodeTransformer):
    """Only mypy reads annotations, and each one costs a launch the time to load and evaluate it."""

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)
