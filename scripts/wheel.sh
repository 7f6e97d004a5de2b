#!/usr/bin/env bash
# wheel.sh BUILD DESTINATION VENV
# Makes a wheel that holds LLVM and every other library that a Linux system need not have. It compiles only
# what ccache has not seen in BUILD, an ordinary build with the Python environment VENV.
set -euo pipefail

build=$1
destination=$2
venv=$3
root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
export PATH=$venv/bin:$PATH  # auditwheel runs patchelf.
mkdir -p "$destination"
scratch=$(mktemp -d "$destination/.partial-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# The Debian packages whose code is compiled in, and those whose libraries are loaded.
packages() {
  printf '%s\n' libcli11-dev libfmt-dev liblld-19-dev libxxhash-dev nlohmann-json3-dev
  ldd "$build/bin/ingot" "$build"/lib/libingot_text.so* | sed -nE 's|.* => .*(/[^/]+/[^/]+) \(.*|*\1|p' |
    xargs -d '\n' dpkg-query --search 2>/dev/null | cut -d: -f1 || true
}

mkdir "$scratch/notices"
for package in $(packages); do
  if [[ -f /usr/share/doc/$package/copyright ]]; then
    cp "/usr/share/doc/$package/copyright" "$scratch/notices/$package"
  fi
done
for package in nanobind onnx; do
  cat "$venv"/lib/python3*/site-packages/"$package"-*.dist-info/licenses/* >"$scratch/notices/$package"
done

python -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir "$scratch/plain" \
  --config-settings "cmake.define.INGOT_WHEEL_NOTICES=$scratch/notices" "$root" >&2
auditwheel repair --wheel-dir "$scratch/whole" "$scratch"/plain/*.whl 2>"$scratch/log" || { cat "$scratch/log" >&2; exit 1; }
for wheel in "$scratch"/whole/*.whl; do
  mv "$wheel" "$destination"
  echo "$destination/$(basename "$wheel")"
done
