"""Installs packages of conda-forge into a folder, unless it has done so already."""

import argparse
import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

import rattler

CHANNELS = ["conda-forge"]


async def find_alone(gateway: rattler.Gateway, specification: str) -> rattler.RepoDataRecord:
    platforms = [rattler.Platform.current(), rattler.Platform("noarch")]
    groups = await gateway.query(CHANNELS, platforms, [specification], recursive=False)
    if not (matches := [record for group in groups for record in group]):
        sys.exit(f'error: conda-forge has no package that matches "{specification}"')
    return max(matches, key=lambda record: (record.version, record.build_number, record.file_name))


async def install(specifications: list[str], folder: Path, with_dependencies: bool) -> None:
    downloads = folder.parent / "conda-downloads"
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    if with_dependencies:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(CHANNELS, specifications, gateway=gateway, virtual_packages=system)
    else:
        records = [await find_alone(gateway, specification) for specification in specifications]
    await rattler.install(records, folder, cache_dir=downloads / "packages", show_progress=False)
    for record in records:
        name = f"{record.name.normalized}-{record.version}"
        for licenses in (downloads / "packages").glob(
            f"{record.name.normalized}-*-{record.build}/info/licenses"
        ):
            shutil.copytree(licenses, folder / "licenses" / name, dirs_exist_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("requirements", type=Path, help="{platform} there stands for such as linux-64")
    parser.add_argument("--with-dependencies", action="store_true", help="for what is run, not only built on")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    text = arguments.requirements.read_text(encoding="utf-8")
    lines = [line.partition("#")[0].format(platform=rattler.Platform.current()) for line in text.splitlines()]
    # Some files are told the folder's path, so it is filled in place. This one comes last.
    installed = folder / "installed.txt"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text(encoding="utf-8") != text:
            shutil.rmtree(folder, ignore_errors=True)
            asyncio.run(
                install([line for line in lines if line.strip()], folder, arguments.with_dependencies)
            )
            installed.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
    os._exit(0)  # rattler's threads may hang an interpreter that shuts down.
