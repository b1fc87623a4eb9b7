"""`rlcourse doctor`: diagnose an installation. It must run even if dependencies are broken."""

import contextlib
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
lazy from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
lazy from jupyter_core.paths import jupyter_path
lazy from jupyterlab_server.config import get_static_page_config

from rlcourse.course.notebook.cells import UnreadableNotebookError, read_cells
from rlcourse.course.workspace.directory import find_notebooks

REINSTALL_ADVICE = "Install rlcourse again, as the README says."
# Run by the kernel's Python. It prints one line of JSON.
PROBE_SCRIPT = """
import json, sys
found = {"prefix": sys.prefix}
try:
    from importlib.metadata import version
    for found["step"] in ("rlcourse", "ipykernel", "ipywidgets", "matplotlib", "numba"):
        module = __import__(found["step"])
        found[found["step"]] = version(found["step"])
    module.njit(lambda: 1)()
except Exception as error:
    found["error"] = "%s: %s" % (type(error).__name__, error)
print(json.dumps(found))
"""


class Finding(NamedTuple):
    text: str
    remedy: str = ""  # empty if the check passed


def diagnose_setup(directory: Path | None) -> Iterator[Finding]:
    """Yield findings about the installation, and about `directory` unless it is None."""
    yield Finding(
        f"rlcourse {_get_version('rlcourse')}, on Python {sys.version.split()[0]} in {sys.prefix}"
    )
    checks: list[Callable[[], Iterator[Finding]]] = [
        _check_libraries,
        _check_kernel,
        _check_widgets,
        _check_commands,
    ]
    for check in checks + ([lambda: _check_work_directory(directory)] if directory else []):
        try:
            yield from check()
        except ImportError as error:
            yield Finding(f"A part of Jupyter cannot be loaded: {error}.", REINSTALL_ADVICE)


def _get_version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return ""


def _check_libraries() -> Iterator[Finding]:
    is_satisfied = True
    for requirement in map(Requirement, importlib.metadata.requires("rlcourse") or ()):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        if not (
            installed_version := _get_version(requirement.name)
        ) or not requirement.specifier.contains(installed_version, True):
            is_satisfied, needed = False, f"{requirement.name}{requirement.specifier}"
            yield Finding(
                f"{requirement.name} is "
                f"{f'version {installed_version}' if installed_version else 'missing'}; "
                "rlcourse needs "
                f"{needed}.",
                f'Run: "{sys.executable}" -m pip install "{needed}"',
            )
    if is_satisfied:
        yield Finding("The libraries have the versions that rlcourse needs.")


def _check_kernel() -> Iterator[Finding]:
    remedy = f'Run: "{sys.executable}" -m ipykernel install --user, and restart JupyterLab.'
    try:
        spec = KernelSpecManager().get_kernel_spec("python3")
    except NoSuchKernel, ValueError:
        yield Finding(
            "Jupyter has no working kernel called python3, which the lessons use.", remedy
        )
        return
    program = next(iter(spec.argv), "")
    # Jupyter takes a bare name to mean its own Python.
    bare_names = ("python", "python3", f"python3.{sys.version_info.minor}")
    python = sys.executable if program in bare_names else program
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_probe_kernel, python, spec.env)
        # Overlap a slow import with the probe. `_check_widgets` reports any failure of it.
        with contextlib.suppress(Exception):
            importlib.import_module("jupyterlab_server.config")
    report = future.result()
    kernel_description = f"The kernel python3 ({spec.resource_dir}) runs {python}"
    is_same_python = report.get("prefix") == sys.prefix
    if "error" in report and is_same_python:
        yield Finding(f"{report['step']} does not work: {report['error']}.", REINSTALL_ADVICE)
    elif "error" in report:
        yield Finding(
            f"{kernel_description}, which is another Python. There: {report['error']}.", remedy
        )
    elif differing := [p for p in ("rlcourse", "ipywidgets") if report[p] != _get_version(p)]:
        mismatch = f"{differing[0]} {report[differing[0]]}, and not {_get_version(differing[0])}"
        yield Finding(f"{kernel_description}, which has {mismatch}.", remedy)
    else:
        yield Finding("The lessons' kernel has this rlcourse, and can compile.")


def _probe_kernel(python: str, environment: dict[str, str]) -> dict[str, Any]:
    try:
        process = subprocess.run(
            [python, "-c", PROBE_SCRIPT],
            capture_output=True,
            timeout=120,
            env=os.environ | environment,
            cwd=sys.prefix,
        )
        return json.loads(process.stdout.splitlines()[-1])
    except OSError, ValueError, IndexError, subprocess.TimeoutExpired:
        return {"error": "it cannot be started"}


def _check_widgets() -> Iterator[Finding]:
    name, consequence = (
        "@jupyter-widgets/jupyterlab-manager",
        "Figures with controls will be still.",
    )
    remedy = f'Run: "{sys.executable}" -m pip install --force-reinstall "jupyterlab_widgets>=3"'
    manifests = (
        Path(directory, name, "package.json") for directory in jupyter_path("labextensions")
    )
    if not (manifest := next(filter(Path.is_file, manifests), None)):
        yield Finding(f"JupyterLab's extension for widgets is missing. {consequence}", remedy)
    elif int(json.loads(manifest.read_bytes())["version"].partition(".")[0]) < 5:
        message = (
            f"The extension for widgets in {manifest.parent} is "
            f"too old for ipywidgets 8. {consequence}"
        )
        yield Finding(message, f"Delete that folder. {remedy}")
    elif get_static_page_config(level="all").get("disabledExtensions", {}).get(name):
        enable = f"Run: jupyter labextension enable {name}"
        yield Finding(f"JupyterLab's extension for widgets is disabled. {consequence}", enable)
    else:
        yield Finding("JupyterLab can show widgets.")


def _check_commands() -> Iterator[Finding]:
    jupyter = shutil.which("jupyter-lab")
    if jupyter and not Path(jupyter).parent.resolve().is_relative_to(Path(sys.prefix).resolve()):
        yield Finding(
            f"`jupyter lab` is another installation's ({jupyter}), so use `rlcourse lab`."
        )


def _check_work_directory(directory: Path) -> Iterator[Finding]:
    kernels, findings = KernelSpecManager().find_kernel_specs(), []
    needed = {*sys.stdlib_module_names, "rlcourse", "numpy", "numba", "matplotlib", "scipy"}
    for path in (*directory.glob("*.py"), *directory.glob("*/*.py")):
        if path.stem in needed:
            findings.append(Finding(f"{path} hides the library {path.stem}.", "Rename that file."))
    for path in find_notebooks(directory):
        try:
            read_cells(path)
            kernel = json.loads(path.read_bytes(), strict=False)["metadata"]["kernelspec"]["name"]
        except UnreadableNotebookError as error:
            findings.append(Finding(f"{path}: {error}.", f'Run: rlcourse refresh "{path}"'))
        except KeyError, TypeError:
            continue
        else:
            if kernel != "python3" and kernel not in kernels:
                text = f"{path} asks for the kernel {kernel}, which is not installed."
                remedy = "In JupyterLab choose Kernel ▸ Change Kernel ▸ Python 3, and save."
                findings.append(Finding(text, remedy))
    if not os.access(directory, os.W_OK):
        findings.append(Finding(f"{directory} is read-only.", "Copy it to a folder of your own."))
    yield from findings or [Finding(f"The notebooks in {directory} can be read.")]
