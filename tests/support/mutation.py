"""Generate mutants of a reference, each of which differs from it in one AST node."""

import ast
import copy
import inspect
import textwrap

OPERATOR_REPLACEMENTS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add, ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.Lt: [ast.Gt, ast.LtE],
    ast.LtE: [ast.Gt, ast.Lt],
    ast.Gt: [ast.Lt, ast.GtE],
    ast.GtE: [ast.Lt, ast.Gt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
CALL_REPLACEMENTS = {
    "max": "min",
    "min": "max",
    "argmax": "argmin",
    "sum": "mean",
    "mean": "sum",
    "log": "log10",
}
CONFUSABLE_NAMES = [("s", "s_next"), ("a", "a_next"), ("Q1", "Q2"), ("terminated", "truncated")]
CONFUSABLE_NAMES += [
    ("alpha", "gamma"),
    ("gamma", "lam"),
    ("target", "behaviour"),
    ("states", "actions"),
]


def _mutate_node(node, parameters, names):
    def replace_fields(**fields):
        new = copy.copy(node)
        vars(new).update(fields)
        return new

    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        yield from (replace_fields(op=op()) for op in OPERATOR_REPLACEMENTS.get(type(node.op), []))
    if isinstance(node, ast.BinOp):
        yield from (node.left, node.right)
    if isinstance(node, ast.BoolOp):
        yield from node.values
    if isinstance(node, ast.UnaryOp):
        yield node.operand
    if isinstance(node, ast.AugAssign):
        yield ast.Assign([node.target], node.value, lineno=node.lineno)
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        yield from (
            replace_fields(ops=[op()]) for op in OPERATOR_REPLACEMENTS.get(type(node.ops[0]), [])
        )
    if isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    if isinstance(node, ast.If):
        yield from (replace_fields(test=ast.Constant(value)) for value in (True, False))
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield from (ast.Constant(node.value + change) for change in (1, -1))
    if isinstance(node, ast.Constant) and type(node.value) is bool:
        yield ast.Constant(not node.value)
    if isinstance(node, ast.Attribute) and node.attr in CALL_REPLACEMENTS:
        yield replace_fields(attr=CALL_REPLACEMENTS[node.attr])
    if isinstance(node, ast.Call) and ast.unparse(node.func) in (
        "abs",
        "np.abs",
        "reversed",
        "np.sqrt",
    ):
        yield node.args[0]
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        if node.id in parameters:
            yield from (ast.Constant(value) for value in (0, 1, 0.5))
        if node.id in ("max", "min"):
            yield replace_fields(id=CALL_REPLACEMENTS[node.id])
        for pair in CONFUSABLE_NAMES:
            if node.id in pair and set(pair) <= names:
                yield replace_fields(id=pair[1 - pair.index(node.id)])
    if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.Break):
        yield ast.Pass()


def generate_mutants(reference):
    """Yield (changed source line, function) for each mutant of `reference`."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(reference)))
    definition = tree.body[0]
    definition.body = definition.body[bool(ast.get_docstring(definition)) :]
    parameters = {argument.arg for argument in definition.args.args}
    names = parameters | {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    original = ast.unparse(tree).splitlines()
    parents = [definition, *(node for line in definition.body for node in ast.walk(line))]
    for parent in parents:
        for field, value in ast.iter_fields(parent):
            if parent is definition and field != "body":
                continue
            children = value if isinstance(value, list) else [value]
            for i, child in enumerate(children):
                for variant in _mutate_node(child, parameters, names):
                    new = [*children[:i], variant, *children[i + 1 :]]
                    setattr(parent, field, new if isinstance(value, list) else variant)
                    source = ast.unparse(tree)
                    setattr(parent, field, value)
                    pairs = zip(source.splitlines(), original, strict=False)
                    old, line = next(((b, a) for a, b in pairs if a != b), ("", ""))
                    scope = dict(reference.__globals__)
                    exec(source, scope)
                    label = f"without {old.strip()}" if line.strip() == "pass" else line.strip()
                    yield label, scope[reference.__name__]
