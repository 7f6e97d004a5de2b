#!/usr/bin/env bash
# python_environment.sh FOLDER REQUIREMENTS
# Makes the virtual environment FOLDER if it is missing, and installs REQUIREMENTS unless it has done so already.
set -euo pipefail

folder=$1
requirements=$2
installed=$folder/installed-$(basename "$requirements")

# The python3 on the PATH is often an older one from a version manager.
find_python() {
  local candidate
  for candidate in python3 /usr/bin/python3; do
    if "$candidate" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "error: install Python 3.11 or later, with its venv module" >&2
  return 1
}

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9

if [[ ! -x $folder/bin/python || ! -x $folder/bin/pip ]]; then
  python=$(find_python)
  "$python" -m venv --clear "$folder"
fi
if ! cmp --silent "$requirements" "$installed"; then
  echo "Installing $requirements into $folder" >&2
  # Isolated, so that a package on the caller's PYTHONPATH does not count as installed.
  "$folder/bin/python" -I -m pip install --quiet --disable-pip-version-check --requirement "$requirements" >&2
  cp "$requirements" "$installed"
fi
