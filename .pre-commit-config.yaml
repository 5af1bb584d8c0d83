# These run from the environment that `pip install -e ".[dev]"` made.
repos:
  - repo: local
    hooks:
      - { id: ruff, name: ruff, entry: ruff check --fix, language: system, types: [python] }
      - { id: format, name: format, entry: ruff format, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: mypy, language: system, types: [python], pass_filenames: false }
      - { id: layers, name: layers, entry: lint-imports, language: system, types: [python], pass_filenames: false }
