#!/usr/bin/env bash
# wheel.sh CACHE DESTINATION VENV
# Makes manylinux_2_28 wheels, which hold all that a Linux system need not have: one for Python 3.11, and one for
# every later version. What they are built on goes into the folder CACHE. VENV has py-rattler and auditwheel.
set -euo pipefail

cache=$1
destination=$2
venv=$3
root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
prefix=$cache/conda-wheel
export PATH=$venv/bin:$PATH  # auditwheel runs patchelf.
export INGOT_WHEEL_PREFIX=$prefix CMAKE_TOOLCHAIN_FILE=$root/cmake/WheelToolchain.cmake
mkdir -p "$destination"
scratch=$(mktemp -d "$destination/.partial-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# Runs a command, and shows its output only if it fails.
quietly() {
  "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2; exit 1; }
}

# Protobuf is linked in and hidden, since the program that loads Ingot may have another. No distribution has an
# archive that a shared library can take, so it is built from Debian's source, which matches Debian's protoc.
build_protobuf() {
  local version address
  version=$(protoc --version | cut -d' ' -f2)
  address=$(apt-get download --print-uris libprotobuf-dev | cut -d"'" -f2)
  quietly /usr/lib/apt/apt-helper download-file "${address%/*}/protobuf_$version.orig.tar.gz" "$scratch/protobuf.tar.gz"
  mkdir "$scratch/protobuf"
  tar --extract --strip-components 1 --directory "$scratch/protobuf" --file "$scratch/protobuf.tar.gz"
  quietly cmake -S "$scratch/protobuf" -B "$scratch/protobuf/build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -Dprotobuf_BUILD_TESTS=OFF -Dprotobuf_WITH_ZLIB=OFF
  quietly cmake --build "$scratch/protobuf/build" --target libprotobuf-lite
  cp -r "$scratch/protobuf/src/google" "$prefix/include"
  install -D -m 644 "$scratch/protobuf/LICENSE" "$prefix/licenses/protobuf-$version/LICENSE"
  cp "$scratch/protobuf/build/libprotobuf-lite.a" "$prefix/lib"
}

python "$root/scripts/conda_packages.py" "$prefix" "$root/requirements/conda-wheel.txt"
[[ -f $prefix/lib/libprotobuf-lite.a ]] || build_protobuf
# conda-forge's minizip would bring OpenSSL. Debian's archive needs only zlib and the oldest parts of the C library.
cp -r /usr/include/minizip "$prefix/include"
cp "$(pkg-config --variable libdir minizip)/libminizip.a" "$prefix/lib"
install -D -m 644 /usr/share/doc/libminizip-dev/copyright "$prefix/licenses/minizip/copyright"

cp -r "$prefix/licenses" "$scratch/notices"
rm -rf "$scratch"/notices/{sysroot,kernel-headers}_*
for package in nanobind onnx; do
  cp -r "$venv"/lib/python3*/site-packages/"$package"-*.dist-info/licenses "$scratch/notices/$package"
done

# `pip install .` builds there too, on this machine's own libraries.
rm -rf "$root/build-wheel"
for version in 3.11 3.12; do
  echo "Building the wheel for Python $version" >&2
  interpreter=$cache/conda-python-$version
  python "$root/scripts/conda_packages.py" --with-dependencies "$interpreter" "$root/requirements/conda-python-$version.txt"
  rm -f "$root/build-wheel/CMakeCache.txt"  # The objects stay, and only the bindings are built twice.
  quietly "$interpreter/bin/python" -I -m pip wheel --no-deps --wheel-dir "$scratch/plain" \
    --config-settings "cmake.define.INGOT_WHEEL_NOTICES=$scratch/notices" "$root"
done
rm -rf "$root/build-wheel"

LD_LIBRARY_PATH=$prefix/lib quietly auditwheel repair --plat "manylinux_2_28_$(uname -m)" --only-plat \
  --wheel-dir "$scratch/whole" "$scratch"/plain/*.whl
for wheel in "$scratch"/whole/*.whl; do
  mv "$wheel" "$destination"
  echo "$destination/$(basename "$wheel")"
done
