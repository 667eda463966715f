"""All that a command sees of the host: an allow-list of read-only folders, a Python, and a few variables."""

import importlib.util
import os
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path

from replan.common.files import HOME, PREFIX
from replan.plans.errors import Fault
from replan.sandbox import mirrors
from replan.workspace.entries import MOUNT

USER = 1000  # the same whoever runs the worker, so that a command behaves the same
RUN = "/run/replan"
INPUT, OUTPUT = f"{RUN}/input.json", f"{RUN}/out/output.json"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

_PYTHON, _PREFIX = "/run/replan-python", f"{MOUNT}/{PREFIX}"
_VERSION = f"python{sysconfig.get_python_version()}"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_ETC_COPIED = ("ld.so.cache", "ld.so.conf", "os-release", "protocols", "services", "mime.types", "debian_version")
_ETC_BOUND = ("alternatives", "ld.so.conf.d", "fonts", "java*", "R", "ssl/openssl.cnf", "crypto-policies")
_ETC_NETWORK = ("resolv.conf", "hosts", "ssl/certs", "ssl/cert.pem", "ca-certificates", "pki/tls/certs", "pki/ca-trust")
_ETC_WRITTEN = {
    "passwd": f"replan:x:{USER}:{USER}::{MOUNT}/{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "group": f"replan:x:{USER}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost replan\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


def _write_python(folder: Path) -> None:
    """A virtual environment that installs into the prefix, and finds the prefix's packages before the worker's.

    PIP_PREFIX and PYTHONPATH would do as much, but would break every environment that a command makes for itself.
    """
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    packages = folder / "lib" / _VERSION / "site-packages"
    packages.mkdir(parents=True)
    (folder / "bin").mkdir()
    (folder / "pyvenv.cfg").write_text(f"home = {python.parent}\ninclude-system-site-packages = false\n")
    sites = [f"{_PREFIX}/lib/{_VERSION}/site-packages", *site.getsitepackages()]
    if not importlib.util.find_spec("pip"):
        sites += map(str, Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl"))
    (packages / "replan.pth").write_text(
        f"import site, sys; sys.prefix = sys.exec_prefix = {_PREFIX!r}; list(map(site.addsitedir, {sites!a}))\n"
    )
    for name in ("python", "python3", _VERSION):
        (folder / "bin" / name).symlink_to(python)
    for name, module in {"pip": "pip", "pip3": "pip", "pytest": "pytest"}.items():
        if module == "pip" or importlib.util.find_spec(module):
            script = f"#!{_PYTHON}/bin/python3\nimport runpy\nrunpy.run_module({module!r}, run_name='__main__')\n"
            (folder / "bin" / name).write_text(script)
            (folder / "bin" / name).chmod(0o755)


def _python_folders(home: Path) -> list[Path]:
    folders = []
    for prefix in map(Path, (sys.base_prefix, sys.prefix)):
        shared = prefix.resolve() in (home, home / ".local", Path("/"))  # it holds much more than Python
        folders += [prefix / part for part in ("bin", "lib", "include")] if shared else [prefix]
    return folders


def _program_folders(paths: Sequence[Path]) -> list[str]:
    tools = [path / "bin" if (path / "bin").is_dir() else path for path in paths]
    return [sysconfig.get_path("scripts"), *map(str, tools), *SYSTEM_PATH.split(":")]


def system_programs(paths: Sequence[Path]) -> frozenset[str]:
    """The commands that a sandbox has before any node installs one."""
    return frozenset(name for folder in _program_folders(paths) if os.path.isdir(folder) for name in os.listdir(folder))


class Host:
    """Builds the sandbox's root in `folder` once, so that a run needs few mounts."""

    def __init__(self, folder: Path, paths: Sequence[Path], hide: Sequence[Path]) -> None:
        home = Path.home().resolve()
        self._root = folder
        self._hidden = {home, *(path.resolve() for path in hide)} - {Path("/")}
        self._paths = [Path(os.path.abspath(path)) for path in paths]
        for path in self._paths:
            if not path.exists() or path.resolve() in {Path("/"), *self._hidden}:
                raise Fault(
                    f"REPLAN_SANDBOX_PATHS names {path}, which is missing, or is /, a home or Replan's state. "
                    "Name the toolchain's own folder.",
                    curable=False,
                )
        self._build()
        wanted = [Path(path) for path in _SYSTEM if not os.path.islink(path)]
        wanted += [found for pattern in _ETC_BOUND for found in Path("/etc").glob(pattern)]
        wanted += [*_python_folders(home), *self._paths]
        fetching = mirrors.settings()
        self._mirrors = mirrors.variables(fetching, lambda path: any(map(path.is_relative_to, wanted)))
        online = [*(Path("/etc", name) for name in _ETC_NETWORK), *map(Path, mirrors.certificates(fetching).values())]
        self._binds = {False: self._prepare(wanted), True: self._prepare(wanted + online)}
        self._link_python()

    def _inside(self, path: Path | str) -> Path:
        return self._root / Path(path).relative_to("/")

    def _build(self) -> None:
        for path in (MOUNT, RUN, "/etc", "/proc", "/dev", "/tmp", "/var"):
            self._inside(path).mkdir(parents=True)
        self._inside("/var/tmp").symlink_to("../tmp")
        for path in filter(os.path.islink, _SYSTEM):
            self._inside(path).symlink_to(os.path.relpath(os.path.realpath(path), "/"))
        for name in _ETC_COPIED:
            if os.path.exists(f"/etc/{name}"):
                shutil.copyfile(f"/etc/{name}", self._inside(f"/etc/{name}"))
        for name, text in _ETC_WRITTEN.items():
            self._inside(f"/etc/{name}").write_text(text)
        _write_python(self._inside(_PYTHON))

    def _prepare(self, paths: Iterable[Path]) -> dict[Path, Path]:
        """Make mount points for the paths, under their given names and their real ones. Returns each one's source."""
        linked = [Path(path) for path in _SYSTEM if os.path.islink(path)]
        binds: dict[Path, Path] = {}
        for place in sorted({name for path in paths if path.exists() for name in (path, path.resolve())}):
            source = place.resolve()
            outer = [each for each in (*linked, *binds) if place.is_relative_to(each)]
            masked = any(source.is_relative_to(each) and each.is_relative_to(o) for each in self._hidden for o in outer)
            if source in self._hidden or (outer and not masked):
                continue
            binds[place] = source
            if not outer:
                self._inside(place).parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir():
                    self._inside(place).mkdir(exist_ok=True)
                else:
                    self._inside(place).touch()
        return binds

    def _link_python(self) -> None:
        """The worker's scripts name a Python that may be reached by way of links in folders that are not bound."""
        hop = Path(sys.executable)
        while hop.is_symlink():
            if hop.parts[1] not in {path[1:] for path in _SYSTEM} and not os.path.lexists(self._inside(hop)):
                self._inside(hop).parent.mkdir(parents=True, exist_ok=True)
                self._inside(hop).symlink_to(hop.resolve())
            hop = Path(os.path.normpath(hop.parent / hop.readlink()))

    @property
    def root(self) -> list[str]:
        return ["--ro-bind", str(self._root), "/"]

    def mounts(self, network: bool) -> list[str]:
        """Arguments for bubblewrap. Something empty covers each hidden path that lies within something bound."""
        binds = self._binds[network]
        steps = {place: ["--ro-bind", str(source), str(place)] for place, source in binds.items()}
        covered = {
            place / hidden.relative_to(source): hidden
            for place, source in binds.items()
            for hidden in self._hidden
            if hidden.is_relative_to(source) and hidden.exists()
        }
        masks = {mask for mask, hidden in covered.items() if hidden.is_dir()}
        steps |= {mask: ["--ro-bind", os.devnull, str(mask)] for mask in covered}
        steps |= {mask: ["--tmpfs", str(mask)] for mask in masks}
        words = [word for place in sorted(steps) for word in steps[place]]
        return words + [word for mask in masks for word in ("--remount-ro", str(mask))]

    def variables(self, network: bool) -> dict[str, str]:
        search = [f"{_PREFIX}/bin", f"{_PYTHON}/bin", *_program_folders(self._paths)]
        libraries = f"{_PREFIX}/lib:{_PREFIX}/lib64"
        variables = {
            "PATH": ":".join(search),
            "HOME": f"{MOUNT}/{HOME}",
            "USER": "replan",
            "LANG": "C.UTF-8",
            "TMPDIR": "/tmp",
            "REPLAN_PREFIX": _PREFIX,
            "REPLAN_INPUT": INPUT,
            "REPLAN_OUTPUT": OUTPUT,
            "CPATH": f"{_PREFIX}/include",
            "LIBRARY_PATH": libraries,
            "LD_LIBRARY_PATH": libraries,
            "PKG_CONFIG_PATH": f"{_PREFIX}/lib/pkgconfig:{_PREFIX}/lib64/pkgconfig:{_PREFIX}/share/pkgconfig",
            "CMAKE_PREFIX_PATH": _PREFIX,
            "CMAKE_INSTALL_PREFIX": _PREFIX,
            "NPM_CONFIG_PREFIX": _PREFIX,
            "CARGO_INSTALL_ROOT": _PREFIX,
            "GOBIN": f"{_PREFIX}/bin",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }
        return variables | self._mirrors if network else variables
