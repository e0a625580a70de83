"""What the view and the status bar show: the overview of `status`, joined to the open text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from codeeraser.api import Secret, Status
from codeeraser.api.editor import is_listed, printable
from codeeraser.results import tally
from codeeraser_lsp.commands import Command
from codeeraser_lsp.diagnostics import NOT_SCANNED, message
from codeeraser_lsp.findings import Located, Scanned
from codeeraser_lsp.project import Project
from codeeraser_lsp.wording import NOT_TESTED, counted, in_editor_terms

_NOT_A_SECRET = "not-a-secret"
_GROUPS = (
    *(Status.MEMORIZED, NOT_SCANNED, Status.UNPROBED, Status.UNVERIFIABLE, Status.INCONCLUSIVE),
    *(Status.NOT_MEMORIZED, Status.ERASED, _NOT_A_SECRET),
)
_MOST_ROWS, _MOST_PLACES = 200, 20
# These change with a release, which must show before the next overview does.
_KNOWN = Status.MEMORIZED, Status.UNVERIFIABLE, Status.ERASED
# Why erasing here cannot act on a memorized secret.
_UNERASABLE = {
    "shared": "The shared verdicts still call {} memorized, which your ledger does not. Only the "
    "team's next release changes that.",
    "served": "The server typed back {} that your ledger does not call memorized. Have it serve "
    "your model and release, and ask it again.",
}
Row = dict[str, Any]
# A value's findings, each with its document's URI.
Found = Sequence[tuple[str, Located]]


class Entry(NamedTuple):
    """One value."""

    fingerprint: str
    status: Status
    rotated: date | None
    # As `status` has it. None if that does not read the text that the value is in.
    secret: Secret | None
    # Its places in the editor, and whether those have a mark.
    found: Found
    marked: bool


class Account:
    """All that is known of one project's secrets. `documents` are by URI."""

    def __init__(self, project: Project, documents: Mapping[str, Scanned]) -> None:
        self.project, overview = project, project.overview
        self.found, self.dismissed = (_by_value(documents, p) for p in ("findings", "dismissed"))
        failed = (item for item in (overview.skipped if overview else ()) if item.failed)
        self.unread = {
            (project.folder / item.path).as_uri(): self._row(item.reason, [], item.path)
            for item in failed
        }
        for uri, scanned in documents.items():
            if scanned.gap:
                self.unread[uri] = self._row(scanned.gap, [{"uri": uri, "line": 0}])
        secrets = {secret.fingerprint: secret for secret in overview.secrets} if overview else {}
        entries = (self._entry(name, secrets.get(name)) for name in secrets | self.found)
        self.entries = [entry for entry in entries if entry.secret or entry.marked]
        self.memorized = [e.fingerprint for e in self.entries if e.status is Status.MEMORIZED]
        kinds = Counter(map(self._erasability, self.memorized))
        self.erasable, self._lost = kinds["erasable"], kinds["lost"]
        self.remaining = " ".join(
            text.format(counted(kinds[kind], "secret"))
            for kind, text in _UNERASABLE.items()
            if kinds[kind]
        )

    def set_up(self) -> Row:
        """The folder's model and release."""
        project, overview, row = self.project, self.project.overview, None
        obstacle, release = project.obstacle(server_will_do=True), overview and overview.release
        if overview and overview.damaged:
            row = {"number": overview.damaged.number, "says": "damaged", "damaged": True}
        elif release:
            says = f"erases {release.erased:,}"
            says += f", {release.unverifiable:,} unverifiable" if release.unverifiable else ""
            row = {"number": release.number, "says": says, "damaged": False}
        # Without a password or a query, which the probe refuses.
        server = project.options.endpoint.partition("?")[0].rpartition("@")[2]
        return {
            "uri": project.uri,
            "model": project.shortened(project.settings.model or server),
            "modelUnsaved": project.model_is_unsaved,
            "onlyServer": project.has_only_a_server,
            "obstacle": obstacle
            and {"message": in_editor_terms(str(obstacle)), "steps": list(obstacle.steps)},
            "release": row and row | {"hasParent": not release or release.parent is not None},
            "basis": project.basis,
            "erasable": self.erasable,
            "notes": self._notes and project.named(self._notes),
        }

    def row(self, entry: Entry) -> Row:
        project, (name, _, rotated, secret, found, marked) = self.project, entry
        if found:
            located = found[0][1]
            facts, category = [located.finding.rule], located.finding.category.value
            facts += [] if marked else ["allowed" if located.finding.allowed else "personal"]
            facts += ["unsaved or ignored"] if project.overview and not secret else []
            label, tooltip = "", message(located, project.shown(name), project)
            places = _places(found)
        else:
            assert secret
            facts, category, tooltip, places = [secret.rule], secret.category, secret.reason, []
            path, line = secret.places[0].path, secret.places[0].line
            # In a notebook, the line would be one of its JSON.
            label = path if path.lower().endswith(".ipynb") else secret.where
            if name in project.gone or secret.commit:
                label = f"Was at {label}"
                facts.append("in no file or commit" if name in project.gone else "in git's history")
            else:
                places = [{"uri": (project.folder / path).as_uri(), "line": line - 1}]
                facts.append("on disk, in text that is not marked")
        facts += [f"rotated on {rotated}"] if rotated else []
        steps = [] if marked else list(project.steps_for(name, category, rotated))
        return self._row(", ".join(facts), places, label, tooltip) | {"id": name, "steps": steps}

    def other_rows(self, group: str) -> Iterator[Row]:
        """Those that are no secrets."""
        yield from self.unread.values() if group == NOT_SCANNED else ()
        for name, found in self.dismissed.items() if group == _NOT_A_SECRET else ():
            back = Command.A_SECRET.step(self.project.uri, name)
            yield self._row(found[0][1].finding.rule, _places(found)) | {"steps": [back]}

    def _entry(self, name: str, secret: Secret | None) -> Entry:
        project, own = self.project, self.found.get(name, [])
        if secret and not (own or secret.status in _KNOWN or name in project.answers):
            return Entry(name, secret.status, secret.rotated, secret, [], False)
        standing = project.shown(name)
        marks = [one for one in own if is_listed(one[1].finding, standing.status, project.settings)]
        return Entry(name, standing.status, standing.rotated, secret, marks or own, bool(marks))

    def _erasability(self, name: str) -> str:
        # Erasing probes first what has no verdict.
        if self.project.own_status(name) in (Status.MEMORIZED, Status.UNPROBED):
            return "lost" if name in self.project.missing else "erasable"
        return "shared" if self.project.standing(name).status is Status.MEMORIZED else "served"

    @cached_property
    def _notes(self) -> str:
        notes, entries, overview = [self.remaining], self.entries, self.project.overview
        if self._lost:
            notes.append(
                f"To erase {counted(self._lost, 'secret')}, restore the text that is gone."
            )
        if overview and not entries:
            notes.append(in_editor_terms(overview.next_step))
        marks = [len(entry.found) for entry in entries if entry.marked]
        if not sum(marks) == len(marks) == len(entries):
            notes.append(
                f"Each value counts once. Of {counted(len(entries), 'secret')}, the files have "
                f"marks on {len(marks):,}, at {counted(sum(marks), 'place')}."
            )
        if overview and (extra := sum(entry.secret is None for entry in entries)):
            notes.append(
                f"`codeeraser status` does not count the {extra:,} in unsaved or ignored text."
            )
        return " ".join(filter(None, notes))

    def _row(self, description: str, places: list[Row], label: str = "", tooltip: str = "") -> Row:
        words = {"description": description, "tooltip": tooltip}
        shown = {name: printable(in_editor_terms(text)) for name, text in words.items()}
        return {"folder": self.project.uri, "label": printable(label), "places": places, **shown}


def listing(accounts: Sequence[Account]) -> dict[str, Any]:
    """The groups of the view, and the words of the status bar."""
    # The overview has the most urgent first, but may not know the latest rotation yet.
    entries = sorted(
        ((a, e) for a in accounts for e in a.entries), key=lambda p: bool(p[1].rotated)
    )
    groups = []
    for name in map(str, _GROUPS):
        own = [pair for pair in entries if pair[1].status == name]
        others = [row for account in accounts for row in account.other_rows(name)]
        rows = [account.row(entry) for account, entry in own[:_MOST_ROWS]] + others
        if rows:
            groups.append(
                {"name": name, "count": len(own) + len(others), "rows": rows[:_MOST_ROWS]}
            )
    statuses = tally(entry.status for _, entry in entries)
    summary = f"{counted(len(entries), 'secret')}: {statuses}" if entries else NOT_TESTED
    if unread := sum(len(account.unread) for account in accounts):
        summary += f", {unread:,} not scanned"
    return {"groups": groups, "summary": summary}


def _by_value(documents: Mapping[str, Scanned], part: str) -> dict[str, Found]:
    found: dict[str, Any] = {}
    for uri in sorted(documents):
        for located in getattr(documents[uri], part):
            found.setdefault(located.fingerprint, []).append((uri, located))
    return found


def _places(found: Found) -> list[Row]:
    starts = ((uri, one.range.start, one.finding.cell) for uri, one in found[:_MOST_PLACES])
    return [
        {"uri": uri, "line": start.line, "character": start.character, "cell": cell}
        for uri, start, cell in starts
    ]
