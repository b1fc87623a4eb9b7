"""Drive real JupyterLab in Chromium, as a student does."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request

from playwright.sync_api import expect, sync_playwright

TOKEN = "for-tests"


class Lab:
    def __init__(self, page, address):
        self.page, self.address = page, address
        self.requests = []
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, path):
        self.page.goto(f"{self.address}/lab/tree/{path}?reset&token={TOKEN}")
        self.page.wait_for_function(
            """() => {
                const session = window.jupyterapp?.shell.currentWidget?.sessionContext;
                return session?.isReady && session.kernelDisplayStatus == "idle";
            }"""
        )

    def find_cell(self, text):
        """The code cell that holds `text`. The locator survives edits to the cell."""
        index = self.page.evaluate(
            """text => [...jupyterapp.shell.currentWidget.model.cells].findIndex(
                cell => cell.type == "code" && cell.sharedModel.source.includes(text))""",
            text,
        )
        assert index >= 0, text
        self.page.evaluate(
            "i => jupyterapp.shell.currentWidget.content.scrollToItem(i, 'start')", index
        )
        return self.page.locator(f".jp-Cell[data-windowed-list-index='{index}']")

    def run(self, text, new_source=None):
        """Run a cell, after replacing its code by `new_source`. Return it when it has finished."""
        cell = self.find_cell(text)
        cell.locator(".cm-line").first.click()
        if new_source:
            self.page.keyboard.press("ControlOrMeta+a")
            self.page.keyboard.insert_text(new_source)
        prompt = cell.locator(".jp-InputPrompt")
        before, start = prompt.inner_text(), time.perf_counter()
        self.page.keyboard.press("ControlOrMeta+Enter")
        self.page.wait_for_function(
            r"([prompt, before]) => prompt.innerText != before && /\d/.test(prompt.innerText)",
            arg=[prompt.element_handle(), before],
        )
        self.seconds = time.perf_counter() - start
        return cell


@contextlib.contextmanager
def open_browser_page():
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(30_000)
        expect.set_options(timeout=30_000)
        yield page


@contextlib.contextmanager
def start_jupyterlab(directory, home, python=sys.executable, command=None):
    """Start `rlcourse lab` on `directory`, or `command`, with Jupyter's files under `home`."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--expose-app-in-browser"]
    server = subprocess.Popen(
        [python, "-m", *(command or ["rlcourse", "lab", directory]), *options],
        env=os.environ | {"HOME": str(home), "JUPYTER_TOKEN": TOKEN},
        cwd=home,
    )
    try:
        for _ in range(300):
            with contextlib.suppress(OSError):
                urllib.request.urlopen(f"{address}/api").close()
                break
            assert server.poll() is None, "JupyterLab did not start"
            time.sleep(0.1)
        with open_browser_page() as page:
            yield Lab(page, address)
    finally:
        server.terminate()
        server.wait(30)
