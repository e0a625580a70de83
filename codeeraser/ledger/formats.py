"""The ledger and a release's record as JSON."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from codeeraser.ledger.book import Ledger
from codeeraser.ledger.records import (
    Calibration,
    Erasure,
    Label,
    Place,
    Probing,
    Release,
    Source,
    Trace,
)
from codeeraser.subject import Subject
from codeeraser.verdict import Recall, Verdict

Json = Mapping[str, Any]


def ledger_to_json(ledger: Ledger) -> dict[str, Any]:
    return {
        "calibrations": [
            {
                "subject": _subject_to_json(c.subject),
                "unseen": c.unseen,
                "thresholds": c.thresholds.to_json(),
            }
            for c in ledger.calibrations
        ],
        "probings": [_probing_to_json(probing) for probing in ledger.probings],
        "erasures": [_erasure_to_json(erasure) for erasure in ledger.erasures],
        **({"traces": _traces_to_json(ledger.traces)} if ledger.traces else {}),
    }


def ledger_from_json(data: Json) -> Ledger:
    return Ledger(
        [
            Calibration(Subject(**c["subject"]), c["unseen"], Recall.from_json(c["thresholds"]))
            for c in data["calibrations"]
        ],
        [_probing_from_json(probing) for probing in data["probings"]],
        [_erasure_from_json(erasure) for erasure in data["erasures"]],
        _traces_from_json(data.get("traces", {})),
    )


def release_to_json(release: Release) -> dict[str, Any]:
    erasure = _erasure_to_json(release.erasure)
    del erasure["folder"]
    return {
        "parent": release.parent,
        "partial": release.partial,
        "files": release.files,
        "erasure": erasure,
        "left": _verdicts_to_json(release.left),
        "probing": _probing_to_json(release.probing),
        "traces": _traces_to_json(release.traces),
    }


def release_from_json(data: Json, number: int, folder: str) -> Release:
    """Its number and its adapter's folder are told by where it lies."""
    return Release(
        number,
        None if data["parent"] is None else int(data["parent"]),
        _erasure_from_json({**data["erasure"], "folder": folder}),
        _probing_from_json(data["probing"]),
        _traces_from_json(data["traces"]),
        _verdicts_from_json(data["left"]),
        bool(data["partial"]),
        dict(data["files"]),
    )


def label_to_json(label: Label) -> dict[str, Any]:
    places = [place._asdict() for place in label.places]
    return {"rule": label.rule, "category": label.category, "places": places}


def _subject_to_json(subject: Subject) -> dict[str, Any]:
    optional = "base_adapter", "bare_weights"
    return {name: v for name, v in asdict(subject).items() if v is not None or name not in optional}


def _probing_to_json(probing: Probing) -> dict[str, Any]:
    return {
        "subject": _subject_to_json(probing.subject),
        "probe_version": probing.probe_version,
        "at": probing.at,
        "thresholds": probing.thresholds.to_json(),
        "verdicts": {secret: _verdicts_to_json(v) for secret, v in probing.verdicts.items()},
    }


def _probing_from_json(data: Json) -> Probing:
    return Probing(
        Subject(**data["subject"]),
        data["probe_version"],
        data["at"],
        Recall.from_json(data["thresholds"]),
        {secret: _verdicts_from_json(v) for secret, v in data["verdicts"].items()},
    )


def _erasure_to_json(erasure: Erasure) -> dict[str, Any]:
    return {
        "subject": _subject_to_json(erasure.subject),
        "folder": erasure.folder,
        "gate": erasure.gate,
        "at": erasure.at,
        "verdicts": _verdicts_to_json(erasure.verdicts),
        "contexts": sorted(erasure.contexts),
        **({"unverifiable": sorted(erasure.unverifiable)} if erasure.unverifiable else {}),
        **({"failed": sorted(erasure.failed)} if erasure.failed else {}),
    }


def _erasure_from_json(data: Json) -> Erasure:
    return Erasure(
        Subject(**data["subject"]),
        data["folder"],
        data["gate"],
        data["at"],
        _verdicts_from_json(data["verdicts"]),
        frozenset(data["contexts"]),
        frozenset(data.get("unverifiable", ())),
        frozenset(data.get("failed", ())),
    )


def _traces_to_json(traces: Mapping[str, Trace]) -> dict[str, Any]:
    return {
        secret: label_to_json(trace.label)
        | {
            "released": trace.released,
            "given_up": trace.given_up,
            "sources": [asdict(source) for source in trace.sources],
        }
        for secret, trace in traces.items()
    }


def _traces_from_json(data: Json) -> dict[str, Trace]:
    return {
        secret: Trace(
            Label(t["rule"], t["category"], tuple(Place(**place) for place in t["places"])),
            tuple(_source_from_json(source) for source in t["sources"]),
            bool(t["released"]),
            bool(t["given_up"]),
        )
        for secret, t in data.items()
    }


def _source_from_json(data: Json) -> Source:
    start, end = map(int, data["span"])
    return Source(**{**data, "span": (start, end)})


def _verdicts_to_json(verdicts: Mapping[str, Verdict]) -> dict[str, Any]:
    return {name: verdict.to_json() for name, verdict in verdicts.items()}


def _verdicts_from_json(data: Mapping[str, Any]) -> dict[str, Verdict]:
    return {name: Verdict.from_json(verdict) for name, verdict in data.items()}
