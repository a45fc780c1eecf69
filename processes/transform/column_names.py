"""The columns that an expression names, found without any rows."""

from processes.transform import syntax


def columns_named(text: str, *, aggregate: bool = False) -> list[str]:
    """List them as they are spelled in the expression. The variables of a lambda are none."""
    nodes = list(syntax.walk(syntax.parse(text, aggregate)))
    variables = lambda_variables(nodes)
    names = (node["column_names"] for node in nodes if node["class"] == "COLUMN_REF")
    return list(dict.fromkeys(".".join(parts) for parts in names if parts[0].lower() not in variables))


def lambda_variables(nodes: list[syntax.Node]) -> set[str]:
    parameters = (part for node in nodes if node["class"] == "LAMBDA" for part in syntax.walk(node["lhs"]))
    return {part["column_names"][0].lower() for part in parameters if part["class"] == "COLUMN_REF"}
