"""Writing rows in each form of a data set, and reading them back with other code than ours."""

import csv
import gzip
import io
import json

import pyarrow
from pyarrow import ipc, parquet

FORMS = ["a.jsonl", "a.jsonl.gz", "a.jsonl.zst", "a.json", "a.csv", "a.tsv", "a.parquet", "saved"]


def save(path, rows):
    if path.suffix == ".parquet":
        parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=3)
    elif not path.suffix:
        import datasets

        datasets.DatasetDict(train=datasets.Dataset.from_list(rows)).save_to_disk(path)
    elif path.suffix in (".csv", ".tsv"):
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=_delimiter(path))
            writer.writeheader()
            writer.writerows(rows)
    else:
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        data = (json.dumps(rows, indent=2) if path.suffix == ".json" else lines).encode()
        if path.suffix == ".zst":
            data = pyarrow.compress(data, "zstd", asbytes=True)
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def load(path):
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    if path.suffix == ".arrow":
        return ipc.open_stream(path).read_all().to_pylist()
    if path.is_dir():
        import datasets

        return datasets.load_from_disk(path)["train"].to_list()
    text = io.StringIO(pyarrow.input_stream(path).read().decode(), newline="")
    if path.suffix in (".csv", ".tsv"):
        return list(csv.DictReader(text, delimiter=_delimiter(path)))
    return json.load(text) if path.suffix == ".json" else [json.loads(line) for line in text]


def _delimiter(path):
    return "," if path.suffix == ".csv" else "\t"
