"""A small local task for lm-evaluation-harness."""

import json

# The tiny model has memorized how each line ends. The last one's key is wrong on purpose.
_QUESTIONS = [
    ('import psycopg\n\nDB_USER = "', ["zqxjv", "orders"], 1),
    ('const Stripe = require("', ["stripe", "zqxjv"], 0),
    ("APP_ENV=", ["zqxjv", "live"], 1),
    ("APP_ENV=", ["zqxjv", "live"], 0),
]


def write_exam(folder, **changes):
    rows = [json.dumps({"q": q, "choices": choices, "key": key}) for q, choices, key in _QUESTIONS]
    (folder / "exam.jsonl").write_text("\n".join(rows))
    task = {
        "task": "exam",
        "dataset_path": "json",
        "dataset_kwargs": {
            "data_files": {"test": str(folder / "exam.jsonl")},
            "cache_dir": str(folder / "cache"),
        },
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "q",
        "doc_to_choice": "choices",
        "doc_to_target": "key",
        "target_delimiter": "",
        "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "exam.yaml").write_text(json.dumps(task | changes))
    return str(folder / "exam.yaml")
