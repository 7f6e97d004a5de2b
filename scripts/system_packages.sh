#!/usr/bin/env bash
# system_packages.sh LIST
# Installs those packages of the file LIST that are missing. Where it cannot, it says what to install.
set -euo pipefail

mapfile -t packages < <(sed -E "/^(#|$)/d; s/ \[$(uname -m)\]$//; /\]$/d" "$1")

refuse() {
  printf 'error: %s\n' "$1" >&2
  printf '  %s\n' "${@:2}" "With all of them in place by other means, set INGOT_SKIP_PACKAGES=1." >&2
  exit 1
}

if [[ -n ${INGOT_SKIP_PACKAGES:-} ]]; then
  exit 0
fi
if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
  refuse "this system has no apt. Install its equivalents of these Debian packages:" "${packages[*]}"
fi

installed=$(dpkg-query --show --showformat '${Package} ${db:Status-Status}\n')
missing=()
for package in "${packages[@]}"; do
  grep --quiet --fixed-strings --line-regexp "${package// | /$' installed\n'} installed" <<<"$installed" ||
    missing+=("$package")
done
if ((${#missing[@]} == 0)); then
  exit 0
fi

as_root=()
if [[ $(id -u) != 0 ]]; then
  # `sudo -v` asks for a password even of some users who need none, so it comes second.
  if ! { sudo -n true || sudo -v; } 2>/dev/null; then
    refuse "packages are missing, and installing them takes root. Run, as root:" "apt-get install ${missing[*]%% |*}"
  fi
  as_root=(sudo)
fi

# Two commands may install at once, and `apt-get update` does not wait for its lock.
exec 9<"$0"
flock 9
echo "Installing ${missing[*]}" >&2
apt_get=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
# One unreachable source fails the update, but seldom the installation.
"${apt_get[@]}" update >&2 || true
"${apt_get[@]}" satisfy --yes --no-install-recommends "${missing[@]}" >&2 ||
  refuse "apt could not install these packages (Debian 12 and Ubuntu 24.04 have them, as do later releases):" \
    "${missing[*]}"
