"""Running the examples of a page.

Its ``python`` and ``sh`` blocks run in order, in one empty folder. One that starts with
``# file: name`` is saved instead, a ``pycon`` block is a doctest, and ``text`` is not run.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^```(python|pycon|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_examples(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if saved := re.match(r"# file: (\S+)\n", code):
            Path(saved[1]).write_text(code, encoding="utf-8")
            # Another page may have imported a file of this name.
            monkeypatch.delitem(sys.modules, Path(saved[1]).stem, raising=False)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            namespace = example.globs
        else:
            done = subprocess.run(["bash", "-e", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr
