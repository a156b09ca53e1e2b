# Sourced by the other scripts. `prepare [EXTRA,…]` makes .venv hold this checkout and its
# dependencies, and does nothing once they are there.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python="$root/.venv/bin/python"

prepare() {
  local extra=${1:-} name names stale=
  IFS=, read -ra names <<<"${extra:-base}"
  for name in "${names[@]}"; do
    cmp -s "$root/pyproject.toml" "$root/.venv/.installed-$name" || stale=yes
  done
  [ -n "$stale" ] || return 0
  echo "Installing kernel-wheels${extra:+[$extra]} into .venv" >&2
  [ -x "$root/.venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$root/.venv"
  # Bytecode for all of torch would take longer than the tests spend on the part that they import.
  (cd "$root" && "$python" -m pip install --quiet ${extra:+--no-compile} --editable ".${extra:+[$extra]}" >&2)
  for name in "${names[@]}"; do cp "$root/pyproject.toml" "$root/.venv/.installed-$name"; done
}
