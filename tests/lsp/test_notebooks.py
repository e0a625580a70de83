"""Notebooks through the protocol's own messages for them."""

import json

from codeeraser.core.keys import load_key
from codeeraser.core.secret_text import SecretText
from codeeraser.core.verdict import Status, Verdict
from tests.lsp.client import Uri
from tests.state.records import opened


def notebook(*sources, output=""):
    cells = [
        {"cell_type": "code", "outputs": [], "source": source.splitlines(keepends=True)}
        for source in sources
    ]
    cells[0]["outputs"] = [{"output_type": "stream", "text": [output]}]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1)


def item(cell, text):
    return {"uri": cell, "languageId": "python", "version": 1, "text": text}


def test_cells_are_marked_as_they_change_and_outputs_stay_on_the_file(start, probed, fake):
    file, password = probed / "a.ipynb", "é" + fake("password")
    sources = "import os\n", f'x = 1\nicon = "😀"; password = "{password}"\n'
    file.write_text(notebook(*sources, output=f"{fake()}\n"))
    # The file has the value with an escape, and the verdict is about that spelling.
    with opened(probed / ".codeeraser") as store:
        (probing,) = store.probings()
        name = load_key().fingerprint(SecretText(json.dumps(password)[1:-1]))
        verdicts = {name: {"context": Verdict(Status.MEMORIZED)}}
        store.ledger.add_verdicts(probing.model_id, probing.thresholds, verdicts)
    client = start(probed, options={"autoProbe": False})
    output, source = client.sees(file, "unprobed", "memorized")
    assert " in the output of cell 1: " in output["message"]
    assert " in cell 2: " in source["message"]
    client.scanned()
    assert 2 in [row["places"][0]["cell"] for row in client.rows("memorized")]

    first, second, third = (Uri(f"vscode-notebook-cell:/a.ipynb#{n}") for n in range(3))
    name = {"uri": file.as_uri(), "version": 1}
    listed = [{"kind": 2, "document": cell} for cell in (first, second)]
    client.notify(
        "notebookDocument/didOpen",
        notebookDocument=name | {"notebookType": "jupyter-notebook", "cells": listed},
        cellTextDocuments=list(map(item, (first, second), sources)),
    )
    (found,) = client.sees(second, "memorized")
    assert found["range"]["start"] == {"line": 1, "character": 25}
    assert client.statuses(file) == ["unprobed"]
    assert "Erase it from the model" in client.hover(second, found["range"]["start"])

    def change(**cells):
        client.notify("notebookDocument/didChange", notebookDocument=name, change={"cells": cells})

    before = {"start": {"line": 1, "character": 11}, "end": {"line": 1, "character": 13}}
    typed = {
        "document": {"uri": second, "version": 2},
        "changes": [{"range": before, "text": "\n"}],
    }
    change(textContent=[typed])
    moved = {"line": 2, "character": 12}
    client.until(lambda: client.diagnostics[second][0]["range"]["start"] == moved)
    client.choose(second, "environment variable PASSWORD")
    client.answer("Replace anyway")
    assert client.applied_edits() == (2, ["import os\n\n", 'os.environ["PASSWORD"]'])

    array = {"start": 1, "deleteCount": 1, "cells": [{"kind": 2, "document": third}]}
    added = item(third, f'token = "{fake()}"')
    change(structure={"array": array, "didOpen": [added], "didClose": [{"uri": second}]})
    client.sees(third, "unprobed")
    assert client.statuses(second) == []

    closed = [{"uri": first}, {"uri": third}]
    client.notify(
        "notebookDocument/didClose", notebookDocument={"uri": name["uri"]}, cellTextDocuments=closed
    )
    client.sees(file, "unprobed", "memorized")
    assert client.statuses(third) == []
