#!/usr/bin/env bash
# python_environment.sh FOLDER REQUIREMENTS
# Makes the virtual environment FOLDER if it is missing, and installs REQUIREMENTS unless it has done so already.
set -euo pipefail

folder=$1
requirements=$2
installed=$folder/installed-$(basename "$requirements")

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9

if [[ ! -x $folder/bin/python || ! -x $folder/bin/pip ]]; then
  python3 -m venv --clear "$folder"
fi
if ! cmp --silent "$requirements" "$installed"; then
  echo "Installing $requirements into $folder" >&2
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$requirements" >&2
  cp "$requirements" "$installed"
fi
