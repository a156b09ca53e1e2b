# The checks of scripts/lint, with the tools in .venv, so that their versions are the same as in CI.
# Run scripts/lint once to install them.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, markdown]
        require_serial: true
      - id: clang-format
        name: clang-format
        entry: .venv/bin/clang-format -i
        language: system
        files: ^build_tools/bridge/.*\.(cpp|h|cuh)$
      - id: import-linter
        name: import-linter
        entry: .venv/bin/lint-imports --no-logo
        language: system
        files: ^build_tools/.*\.py$|^pyproject\.toml$
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(build_tools|benchmarks|examples|scripts)/.*\.py$|^pyproject\.toml$
        pass_filenames: false
