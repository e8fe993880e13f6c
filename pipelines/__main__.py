"""List the commands."""

import ast
from pathlib import Path

if __name__ == "__main__":
    print("usage: python -m pipelines.COMMAND [--help]\n")
    for module in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        summary = (ast.get_docstring(ast.parse(module.read_bytes())) or "").partition("\n")[0]
        print(f"  {module.stem:16}{summary}")
