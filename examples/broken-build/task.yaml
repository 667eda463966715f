goal: The project passes its tests and builds a wheel
workspace: .
writable: [pyproject.toml, podium/]
allow: {network: true}

nodes:
  - id: test
    goal: The tests pass
    ensures:
      - pytest: tests

  - id: build  # last, so that the wheel has whatever was mended
    needs: test
    run: pip wheel --quiet --no-deps --wheel-dir dist .
    network: true
    effect: none

accept:
  - pytest: tests
