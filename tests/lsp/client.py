"""An editor in miniature: it drives `codeeraser lsp` over its pipes, and keeps every byte."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress

import psutil

PATIENCE = 200
MARK = "LSP_TEST_CLIENT"
ERROR, WARNING, INFORMATION = 1, 2, 3


class Uri(str):
    """Stands in for a path, where a document has none."""

    def as_uri(self):
        return str(self)


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def workers(mark):
    """The living workers for a model that have inherited MARK=mark. They are nobody's children."""

    def is_marked(process):
        try:
            is_worker = process.cmdline()[-1:] == ["codeeraser_lsp.worker"]
            return is_worker and process.environ().get(MARK) == mark
        except psutil.Error:
            return False

    return list(filter(is_marked, psutil.process_iter()))


class Client:
    def __init__(
        self,
        *folders,
        options=None,
        encoding="utf-16",
        launcher=("-m", "codeeraser_cli"),
        extension=True,
    ):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        self._mark = uuid.uuid4().hex
        self.process = subprocess.Popen(
            [sys.executable, *launcher, "lsp"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            cwd=tempfile.gettempdir(),
            env=os.environ | {MARK: self._mark},
        )
        self.received, self.diagnostics, self.status = [], {}, {}
        self._versions, self._taken = {}, set()
        self._ids = itertools.count(1)
        self._news, self._writing = threading.Condition(), threading.Lock()
        self._ended = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        capabilities = {
            "general": {"positionEncodings": [encoding]},
            "window": {"workDoneProgress": True},
            "workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}},
            "experimental": {"codeeraserStatus": extension},
        }
        self.capabilities = self.request(
            "initialize",
            processId=None,
            capabilities=capabilities,
            initializationOptions=options,
            workspaceFolders=[{"uri": f.as_uri(), "name": f.name} for f in folders],
        )["capabilities"]
        self.notify("initialized")

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        with self._writing:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            self.process.stdin.flush()

    def notify(self, method, **params):
        self.send(method=method, params=params)

    def request(self, method, **params):
        number = next(self._ids)
        self.send(id=number, method=method, params=params or None)
        return self.take(lambda m: m.get("id") == number and "method" not in m)["result"]

    def until(self, condition):
        with self._news:
            self._news.wait_for(lambda: self._ended or condition(), PATIENCE)
            result = condition()
            assert result, f"gave up waiting; the last messages were {self.received[-8:]}"
            return result

    def take(self, wanted):
        """The first such message that was not taken before."""

        def first():
            fresh = (i for i in enumerate(self.received) if i[0] not in self._taken)
            return next((item for item in fresh if wanted(item[1])), None)

        index, message = self.until(first)
        self._taken.add(index)
        return message

    def sent(self, method):
        return [m["params"] for m in self.received if m.get("method") == method]

    def told(self):
        """The next message shown to the user. `buttons` then has its commands, by title."""
        methods = "window/showMessage", "codeeraser/message"
        said = self.take(lambda m: m.get("method") in methods)["params"]
        self.buttons = {step["title"]: step for step in said.get("steps", [])}
        return said["message"]

    def press(self, title):
        self.take_step(self.buttons[title])

    def take_step(self, step, *more):
        self.execute(step["command"], *step.get("arguments", []), *more)

    def settles(self, seen, expected):
        with self._news:
            self._news.wait_for(lambda: self._ended or seen() == expected, PATIENCE)
            assert (found := seen()) == expected, f"{found}\nis not\n{expected}"

    def says(self, summary):
        """Waits until the status bar has that, and nothing is left to read."""
        self.settles(
            lambda: (self.status.get("summary"), self.status.get("behind")), (summary, False)
        )

    def rows(self, name):
        return [
            row for group in self.status["groups"] if group["name"] == name for row in group["rows"]
        ]

    def changed_on_disk(self, path):
        self.notify("workspace/didChangeWatchedFiles", changes=[{"uri": path.as_uri(), "type": 2}])

    def page(self):
        return self.take(lambda m: m.get("method") == "codeeraser/page")["params"]["html"]

    def overview(self):
        return self.until(lambda: self.status.get("folders"))[0]

    def answer(self, choice):
        """Answers the next question, and returns it."""
        asked = self.take(lambda m: m.get("method") == "window/showMessageRequest")
        assert {"title": choice} in asked["params"]["actions"]
        self.send(id=asked["id"], result={"title": choice})
        return asked["params"]["message"]

    def progress(self, words):
        def wanted(message):
            is_progress = message.get("method") == "$/progress"
            return is_progress and words in message["params"]["value"].get("message", "")

        return self.take(wanted)["params"]["token"]

    def estimated(self):
        """Waits until a job has a share done and a time left."""

        def wanted(message):
            value = message["params"]["value"] if message.get("method") == "$/progress" else {}
            return value.get("kind") == "report" and "percentage" in value

        return self.take(wanted)["params"]["token"]

    def open(self, path, text=None, language=""):
        text = path.read_bytes().decode() if text is None else text
        self._versions[path] = 1
        document = {"uri": path.as_uri(), "languageId": language, "version": 1, "text": text}
        self.notify("textDocument/didOpen", textDocument=document)
        return self._published(path)

    def change(self, path, text):
        self._versions[path] += 1
        document = {"uri": path.as_uri(), "version": self._versions[path]}
        self.notify(
            "textDocument/didChange", textDocument=document, contentChanges=[{"text": text}]
        )
        return self._published(path)

    def save(self, path, text):
        self.change(path, text)
        path.write_bytes(text.encode())
        self.notify("textDocument/didSave", textDocument={"uri": path.as_uri()})

    def close(self, path):
        self.notify("textDocument/didClose", textDocument={"uri": path.as_uri()})

    def statuses(self, path):
        return [d["data"]["status"] for d in self.diagnostics.get(path.as_uri(), [])]

    def sees(self, path, *statuses):
        self.until(lambda: self.statuses(path) == list(statuses))
        return self.diagnostics.get(path.as_uri(), [])

    def scanned(self):
        self.until(lambda: self.status.get("scanning") is False)

    def hover(self, path, position):
        found = self.request(
            "textDocument/hover", textDocument={"uri": path.as_uri()}, position=position
        )
        return found and found["contents"]["value"]

    def actions(self, path, where=None):
        """The commands offered there, or else on the file's first finding, by title."""
        found = self.request(
            "textDocument/codeAction",
            textDocument={"uri": path.as_uri()},
            range=where or self.diagnostics[path.as_uri()][0]["range"],
            context={"diagnostics": []},
        )
        return {action["title"]: action["command"] for action in found}

    def applied_edits(self):
        request = self.take(lambda m: m.get("method") == "workspace/applyEdit")
        (change,) = request["params"]["edit"]["documentChanges"]
        return change["textDocument"]["version"], [edit["newText"] for edit in change["edits"]]

    def choose(self, path, words, *more):
        (command,) = [c for title, c in self.actions(path).items() if words in title]
        self.take_step(command, *more)

    def execute(self, command, *arguments):
        self.request("workspace/executeCommand", command=command, arguments=list(arguments))

    def workers(self):
        return workers(self._mark)

    def stop(self):
        """Everything that the server wrote, on either stream."""
        try:
            if self.process.poll() is None:
                self.request("shutdown")
                self.send(method="exit")
                self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            for worker in self.workers():
                with suppress(psutil.Error):
                    worker.kill()
            self._reader.join()
            self.process.stdin.close()
            self.process.stdout.close()
        with self._errors:
            self._errors.seek(0)
            return json.dumps(self.received), self._errors.read().decode()

    def _published(self, path):
        wanted = {"uri": path.as_uri(), "version": self._versions[path]}.items()
        message = self.take(
            lambda m: (
                m.get("method") == "textDocument/publishDiagnostics"
                and wanted <= m["params"].items()
            )
        )
        return message["params"]["diagnostics"]

    def _read(self):
        output = self.process.stdout
        while header := output.readline():
            while output.readline().strip():
                pass
            message = json.loads(output.read(int(header.split()[1])))
            method, params = message.get("method"), message.get("params")
            with self._news:
                if method == "textDocument/publishDiagnostics":
                    self.diagnostics[params["uri"]] = params["diagnostics"]
                elif method == "codeeraser/status":
                    self.status = params
                self.received.append(message)
                self._news.notify_all()
            if method == "window/workDoneProgress/create":
                self.send(id=message["id"], result=None)
            elif method == "workspace/applyEdit":
                self.send(id=message["id"], result={"applied": True})
        with self._news:
            self._ended = True
            self._news.notify_all()
