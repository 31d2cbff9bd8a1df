"""Build and check fastml for other platforms, from Linux on x86-64. See docs/platforms.md.

    python tools/platforms.py manylinux | macos | windows [options for pytest]

The compiler is the Clang in the ``ziglang`` package, which has each platform's C headers.
Environments and objects stay in build/PLATFORM, so that a second run is quick.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import ziglang

ROOT = Path(__file__).resolve().parents[1]
SCRIPTS = Path(sysconfig.get_path("scripts"))
ZIG = Path(ziglang.__file__).with_name("zig")
PYTHON_VERSION = sysconfig.get_python_version()
WINDOWS = "x86_64-windows-gnu"
GLIBC = "2.17"  # the oldest that NumPy 2.0's wheels run on
_ZONED = "tests/formula/test_expressions.py::test_a_term_equals_its_column"
NOT_UNDER_WINE = [
    # These compile a package, and there is no compiler.
    "--ignore=tests/test_capi.py",
    # Dask's scheduler waits to see Windows' coarse clock stand still, which Wine's never does.
    "--ignore=tests/data/test_partitions.py",
    # Arrow cannot load the time zones of Windows.
    "--deselect=tests/data/test_frames.py::test_times_are_told_apart_at_their_own_resolution",
    *(f"--deselect={_ZONED}[{each}-local.dt.hour]" for each in ("baseline", "avx2", "avx512")),
]
FIT = """
import fastml as fm
fit = fm.normal([1, 2, 6])
assert abs(fit.params[0] - 3) < 1e-12
print(fm.__file__, "fits, with", fm.instruction_set())
"""


def run(*command: str | Path, cwd: Path = ROOT, **variables: str) -> None:
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    if status := subprocess.call(command, cwd=cwd, env=environment):
        sys.exit(f"{' '.join(map(str, command))} failed with status {status}")


def cross_file(work: Path, target: str, system: str, numpy_headers: Path | None = None) -> Path:
    """Describe a target of the compiler, such as x86_64-windows-gnu, to Meson."""
    cpu = target.partition("-")[0]
    path = work / "cross.ini"
    text = f"""\
[binaries]
c = ['{ZIG}', 'cc', '-target', '{target}']
ar = ['{ZIG}', 'ar']
cython = '{SCRIPTS / "cython"}'
python = '{sys.executable}'

[host_machine]
system = '{system}'
cpu_family = '{cpu}'
cpu = '{cpu}'
endian = 'little'

[properties]
needs_exe_wrapper = true
"""
    if numpy_headers:
        text += f"numpy-include-dir = '{numpy_headers}'\n"
    work.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def build_wheel(work: Path, *setup: str, **variables: str) -> Path:
    folder = work / "wheel"
    shutil.rmtree(folder, ignore_errors=True)
    settings = [f"-Cbuild-dir={work / 'objects'}", *(f"-Csetup-args={each}" for each in setup)]
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
    run(*build, *settings, "--outdir", folder, **variables)
    return next(folder.glob("*.whl"))


def manylinux(work: Path, _: list[str]) -> None:
    """A wheel for any Linux with that glibc or a later one, checked and then installed."""
    cross = cross_file(work, f"x86_64-linux-gnu.{GLIBC}", "linux")
    wheel = build_wheel(work, f"--cross-file={cross}")
    tag = f"manylinux_{GLIBC.replace('.', '_')}_x86_64"
    run("auditwheel", "repair", "--plat", tag, "--only-plat", "--wheel-dir", wheel.parent, wheel)
    repaired = shutil.copy(next(wheel.parent.glob(f"*{tag}*")), distributions())
    run("auditwheel", "show", repaired)
    run("uv", "venv", "--quiet", "--clear", "--python", sys.executable, work / "venv")
    run("uv", "pip", "install", "--quiet", "--python", work / "venv", repaired)
    run(work / "venv/bin/python", "-c", FIT, cwd=work)


def macos(work: Path, _: list[str]) -> None:
    """Compile the C kernels for both kinds of Mac. A wheel would need Python's own for macOS."""
    for cpu in "x86_64", "aarch64":
        cross = cross_file(work / cpu, f"{cpu}-macos", "darwin")
        objects = work / cpu / "objects"
        run("meson", "setup", "--reconfigure", f"--cross-file={cross}", objects)
        run("ninja", "-C", objects, "simd")


def distributions() -> Path:
    (ROOT / "dist").mkdir(exist_ok=True)
    return ROOT / "dist"


def wine(work: Path, *command: str | Path) -> None:
    run(
        # Python does not start under Wine if its output is a file, so it writes to a pipe.
        *["bash", "-c", 'set -o pipefail; wine "$@" 2>&1 </dev/null | cat', "wine"],
        *command,
        WINEPREFIX=str(work / "wine"),
        WINEDEBUG="-all",
        # NumPy needs Microsoft's C runtime, which comes with Python. Mono and Gecko are not wanted.
        # Nor is WMI, whose answers Python reads with a function that Wine 8 lacks.
        WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml,wbemprox=",
        OMP_NUM_THREADS="1",
    )


def install_for_windows(home: Path, *requirements: str | Path) -> None:
    site = home / "Lib/site-packages"
    platform = ["--python-platform", "windows", "--python", sys.executable]
    run("uv", "pip", "install", "--quiet", "--target", site, *platform, *requirements)


def windows_python(work: Path) -> Path:
    """The folder of conda-forge's Python for Windows, with the tests' libraries."""
    home = work / "python"
    if not (home / "python.exe").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", home]
        run(*create, "--platform", "win-64", "--channel", "conda-forge", f"python={PYTHON_VERSION}")
        # pip is put where Linux would look, and Wine cannot tell that folder from Lib.
        shutil.rmtree(home / "lib", ignore_errors=True)
    if not (library := home / "bcryptprimitives.dll").exists():
        run(ZIG, "cc", "-target", WINDOWS, "-O3", "-shared", "tools/wine_random.c", "-o", library)
    if not (work / "wine").exists():
        wine(work, "winecfg", "-v", "win10")
    install_for_windows(home, "--requirements", "pyproject.toml", "--group", "test")
    return home


def build_details(work: Path, home: Path) -> Path:
    """Describe the Python for Windows to Meson, in the format of PEP 739."""
    digits = PYTHON_VERSION.replace(".", "")
    details = {
        "schema_version": "1.0",
        "base_prefix": str(home),
        "platform": "win-amd64",
        "language": {"version": PYTHON_VERSION},
        "implementation": {"name": "cpython"},
        "abi": {
            "flags": [],
            "extension_suffix": f".cp{digits}-win_amd64.pyd",
            "stable_abi_suffix": ".pyd",
        },
        "libpython": {"dynamic": f"libs/python{digits}.lib", "link_extensions": True},
        "c_api": {"headers": "include"},
    }
    path = work / "build-details.json"
    path.write_text(json.dumps(details), encoding="utf-8")
    return path


def windows(work: Path, options: list[str]) -> None:
    """Cross-compile a wheel, install it in a Python for Windows, and run the tests under Wine."""
    if missing := [name for name in ("wine", "micromamba") if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)} first. See docs/platforms.md.")
    home = windows_python(work)
    numpy_headers = home / "Lib/site-packages/numpy/_core/include"
    wheel = build_wheel(
        work,
        f"--cross-file={cross_file(work, WINDOWS, 'windows', numpy_headers)}",
        f"-Dpython.build_config={build_details(work, home)}",
        _PYTHON_HOST_PLATFORM="win-amd64",
    )
    shutil.copy(wheel, distributions())
    install_for_windows(home, "--reinstall", "--no-deps", wheel)
    wine(work, home / "python.exe", "-m", "pytest", *NOT_UNDER_WINE, *options)


if __name__ == "__main__":
    platform, *options = sys.argv[1:]
    check = {"manylinux": manylinux, "macos": macos, "windows": windows}[platform]
    check(ROOT / "build" / platform, options)
