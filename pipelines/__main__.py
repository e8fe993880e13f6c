"""List the commands."""

import ast
from pathlib import Path

if __name__ == "__main__":
    lines = ["usage: python -m pipelines.COMMAND [--help]", ""]
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    width = max(len(module.stem) for module in modules)
    for module in modules:
        summary = (ast.get_docstring(ast.parse(module.read_bytes())) or "").partition("\n")[0]
        lines.append(f"  {module.stem:{width}}  {summary}")
    print("\n".join(lines))
