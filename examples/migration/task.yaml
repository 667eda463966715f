goal: Move pathkit from os.path to pathlib
workspace: .
# A module gets two tries, and is then skipped with no further recovery.
budget: {repairs: 0, replans: 0, tokens: 40000}
concurrency: 4

nodes:
  - id: move
    for_each: [
      extension, title, is_hidden, sibling, compiled, log_file, anchored, album, kilobytes, first_found, kind,
      is_stale, is_package, is_dangling, settings_file, distinct, numbered, only_images, short_label,
      page_url, expanded
    ]
    goal: >-
      Rewrite the module with `from pathlib import Path`, and do not import os. It must behave as before:
      arguments are strings, and a path is returned as str(...).
    generate: pathkit/{item}.py
    search: {strategy: feedback, max_candidates: 2}
    optional: true
    ensures:
      - run: python3 tests/old_api.py "pathkit/$INPUT_ITEM.py"
      - pytest: tests/test_pathkit.py::test_{item}

accept:
  - pytest: tests
