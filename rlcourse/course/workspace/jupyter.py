"""Start JupyterLab for a learner."""

import os
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jupyterlab.labapp import LabApp

# The announcements use the network, and nbgrader's menus are for instructors.
DISABLED_EXTENSIONS = ("@jupyterlab/apputils-extension:announcements", "@jupyter/nbgrader")
EXTENSIONS_DIRECTORY = Path(__file__).with_name("labextensions")


def open_lab(directory: Path, notebook: Path | None, options: Sequence[str]) -> None:
    """Serve `directory` until interrupted, with no network requests.

    `notebook` is opened first, unless it is None. `options` are JupyterLab's command-line options.
    """
    defaults = [
        f"--ServerApp.root_dir={directory.resolve()}",
        "--LabApp.extension_manager=readonly",
    ]
    defaults.append(f"--LabApp.extra_labextensions_path={EXTENSIONS_DIRECTORY}")
    if notebook:
        defaults.append(
            f"--LabApp.default_url=/lab/tree/{notebook.relative_to(directory).as_posix()}"
        )
    server = LabApp.initialize_server([*defaults, *options])
    server.allow_root = True  # in a container there is often no other user
    server.web_app.settings["page_config_hook"] = _disable_extensions
    _configure_terminals(server)
    server.start()


def _configure_terminals(server: Any) -> None:
    """Open terminals in the served directory, with this installation's commands on PATH."""
    os.chdir(server.root_dir)
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    terminals = server.web_app.settings.get("terminal_manager")
    if terminals and "shell_command" not in server.terminado_settings:
        # Jupyter adds -l if its output is redirected, and a login shell's /etc/profile resets PATH.
        terminals.shell_command = terminals.shell_command[:1]


def _disable_extensions(_: object, page_config: dict[str, Any]) -> dict[str, Any]:
    return page_config | {
        "disabledExtensions": [*page_config.get("disabledExtensions", []), *DISABLED_EXTENSIONS]
    }
