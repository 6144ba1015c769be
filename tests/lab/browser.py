"""Open a local page in headless Chromium, over a pipe, and see what a reader would meet."""

import base64
import json
import os
import select
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

LAPTOP, PHONE = 1280, 390
FLAGS = [
    "--headless",
    "--no-sandbox",  # Chromium's own sandbox does not start as root, which CI is.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]


class Tab:
    """One tab, driven by the DevTools protocol."""

    def __init__(self, commands, replies):
        self._commands, self._replies = commands, replies
        self._ids, self._unread, self._events, self._session = count(1), b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        message = {"id": next(self._ids), "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != message["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], 120)[0], "Chromium does not answer"
            chunk = os.read(self._replies, 1 << 20)
            assert chunk, "Chromium ended"
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        if "method" in (message := json.loads(text)):
            self._events.append(message)
        return message

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    def open(self, path, width=LAPTOP):
        self._url, self._width = Path(path).resolve().as_uri(), width
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=800,
            deviceScaleFactor=1,
            mobile=False,
        )
        self._events.clear()
        self.call("Page.navigate", url=self._url)
        while not self._seen("Page.loadEventFired") or self.evaluate("document.URL") != self._url:
            self._receive()

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def unfold(self):
        self.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")

    def problems(self):
        """Console messages, requests beyond the file itself, and sideways overflow."""
        excess = self.evaluate("document.documentElement.scrollWidth") - self._width
        console = self._seen(
            "Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"
        )
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        return [
            *(f"console: {message}" for message in console),
            *(f"request: {u}" for u in urls if u != self._url and not u.startswith("data:")),
            *([f"overflow: {excess} px at width {self._width}"] if excess > 0 else []),
        ]

    def screenshot(self, path, top=0, height=None):
        height = height or self.evaluate("document.documentElement.scrollHeight") - top
        clip = {"x": 0, "y": top, "width": self._width, "height": height, "scale": 1}
        reply = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        Path(path).write_bytes(base64.b64decode(reply["data"]))


@contextmanager
def chromium():
    """Yield a `Tab` of a fresh browser."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium reads commands from descriptor 3 and answers on 4.
        shell = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command = [*shell, *FLAGS, f"--user-data-dir={profile}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
            try:
                yield Tab(browser.stdin.fileno(), browser.stdout.fileno())
            finally:
                browser.terminate()


def check_page(path):
    """Assert that the page is clean at both widths, all unfolded, and return its visible text."""
    with chromium() as tab:
        for width in (LAPTOP, PHONE):
            tab.open(path, width)
            tab.unfold()
            problems = tab.problems()
            assert not problems, problems
        assert tab.evaluate("document.scripts.length") == 0
        return tab.evaluate("document.body.innerText")
