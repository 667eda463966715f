"""Fails unless the module that is named imports pathlib, and has no way left to reach os.path."""

import ast
import sys
from pathlib import Path

OLD = {"os", "posixpath", "ntpath", "genericpath", "sys", "importlib", "__import__"}

imported, used = set(), set()
for node in ast.walk(ast.parse(Path(sys.argv[1]).read_text())):
    match node:
        case ast.Import(names=names):
            imported |= {each.name.partition(".")[0] for each in names}
        case ast.ImportFrom(module=module, names=names):
            imported.add((module or "").partition(".")[0])
            used |= {each.name for each in names}
        case ast.Name(id=name) | ast.Attribute(attr=name):
            used.add(name)

if left := OLD & (imported | used):
    sys.exit(f"It still imports or uses {', '.join(sorted(left))}. Use only pathlib.")
if "pathlib" not in imported:
    sys.exit("It does not import pathlib.")
