"""The import contracts cannot see attributes, so this checks the rest of the facade's rule."""

import ast
from pathlib import Path

import cropdeck_ui


def test_the_app_only_hands_a_projects_store_to_queries():
    modules = sorted(Path(cropdeck_ui.__file__).parent.rglob("*.py"))
    uses = [
        f"{module.name}:{node.lineno}"
        for module in modules
        for node in ast.walk(ast.parse(module.read_bytes()))
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Attribute) and node.value.attr == "store"
    ]
    assert modules
    assert uses == []
