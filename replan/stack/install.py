"""`python -m replan.stack.install SPEC PREFIX` installs one package and what it depends on."""

import asyncio
import shutil
import sys
from pathlib import Path

import rattler
from filelock import FileLock

from replan.stack.programs import CHANNEL, COMPLETE


async def install(spec: str, prefix: Path) -> None:
    downloads = prefix.parent / "downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.parent / "install.lock"):
        if (prefix / COMPLETE).exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
        records = await rattler.solve(
            [CHANNEL],
            [spec],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", execute_link_scripts=False, show_progress=False
        )
        (prefix / COMPLETE).touch()


if __name__ == "__main__":
    try:
        asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:  # rattler's errors share no base class
        sys.exit(str(error))
