#!/usr/bin/env bash
# archives.sh BUILD DESTINATION
# Packs a build as ingot-runtime-*.tar.gz, and as ingot-*.tar.gz, which adds the compiler.
set -euo pipefail

build=$1
destination=$2
suffix=$(sed -n 's/^Version: //p' "$build/ingot.pc")-linux-$(uname -m)
mkdir -p "$destination"
scratch=$(mktemp -d "$destination/.partial-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# pack NAME "COMPONENT..." "PACKAGE...", where the Debian packages are those whose code is compiled in.
pack() {
  local name=$1-$suffix component package
  for component in $2; do
    cmake --install "$build" --component "$component" --prefix "$scratch/$name" --strip >/dev/null
  done
  # The text library brings its own RE2 and utf8proc, in a folder that only its run path leads to.
  local text
  text=$(find "$scratch/$name" -name 'libingot_text.so*')
  ldd "$text" | sed -nE 's/^\s*lib(re2|utf8proc)\..* => (.*) \(.*/\2/p' |
    xargs -d '\n' install -D -m 644 -t "$(dirname "$text")/ingot"
  for package in $3 libre2-dev libutf8proc-dev; do
    if [[ -f /usr/share/doc/$package/copyright ]]; then
      install -D -m 644 "/usr/share/doc/$package/copyright" "$scratch/$name/share/doc/ingot/notices/$package"
    fi
  done
  tar --create --gzip --owner=0 --group=0 --sort=name --directory "$scratch" --file "$scratch/archive" "$name"
  mv "$scratch/archive" "$destination/$name.tar.gz"
  echo "$destination/$name.tar.gz"
}

pack ingot-runtime runtime "libfmt-dev libxxhash-dev"
pack ingot "runtime compiler" "libfmt-dev libxxhash-dev libcli11-dev liblld-19-dev nlohmann-json3-dev"
