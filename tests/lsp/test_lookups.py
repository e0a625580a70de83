import os
import subprocess
import sys

import pytest

from codeeraser.scan.engine import Scanner
from codeeraser.scan.masking import Masker
from codeeraser_lsp.lookups.rewriting import applied, lookup_for

# § stands for the secret.
REWRITTEN = [
    ("a.py", 'apiToken = "§"\n', 'import os\n\napiToken = os.environ["API_TOKEN"]\n'),
    (
        "a.py",
        '#!/bin/python\r\n"""Doc."""\r\nfrom __future__ import annotations\r\n'
        "import re\r\nf(token=b'§')\r\n",
        '#!/bin/python\r\n"""Doc."""\r\nfrom __future__ import annotations\r\n'
        'import os\r\nimport re\r\nf(token=os.environ["TOKEN"].encode())\r\n',
    ),
    (
        "a.py",
        'import sys, os\ntoken = os.environ["TOKEN"]\ntoken = "§"\n',
        'import sys, os\ntoken = os.environ["TOKEN"]\ntoken = os.environ["TOKEN_2"]\n',
    ),
    ("a.py", 'import os\nuse("§")\n', 'import os\nuse(os.environ["GITHUB_TOKEN"])\n'),
    ("a.js", "const apiToken = '§';", "const apiToken = process.env.API_TOKEN;"),
    ("a.ts", "const token: string = `§`;", "const token: string = process.env.TOKEN!;"),
    (
        "a.go",
        'package a\n\nconst token = "§"\n',
        'package a\n\nimport "os"\n\nvar token = os.Getenv("TOKEN")\n',
    ),
    (
        "a.go",
        'package a\nimport (\n\t"sort"\n)\nfunc f() { token := "§" }\n',
        'package a\nimport (\n\t"os"\n\t"sort"\n)\nfunc f() { token := os.Getenv("TOKEN") }\n',
    ),
    ("A.java", 'class A { String key = "§"; }', 'class A { String key = System.getenv("KEY"); }'),
    ("a.kt", 'const val KEY = "§"\n', 'val KEY = System.getenv("KEY")\n'),
    (
        "A.cs",
        'class A { const string Key = "§"; }',
        "class A { static readonly string Key = "
        'System.Environment.GetEnvironmentVariable("KEY"); }',
    ),
    ("a.rb", "token = '§'\n", 'token = ENV.fetch("TOKEN")\n'),
    ("a.php", '<?php $token = "§";', "<?php $token = getenv('TOKEN');"),
    (
        "a.rs",
        'fn f() { let key = "§"; }',
        'fn f() { let key = &std::env::var("KEY").expect("KEY is not set"); }',
    ),
    ("a.sh", "export GH_TOKEN=§\n", 'export GH_TOKEN="${GH_TOKEN:?}"\n'),
]
LEFT_ALONE = [
    ("a.py", "# token §\n"),
    ("a.py", '"""Log in with §."""\n'),
    ("a.py", 'token = "§" "x"\n'),
    ("a.js", 'const a = {"§": 1};'),
    ("a.jsx", 'const a = <A token="§" />;'),
    ("a.go", 'package a\nconst (\n\ttoken = "§"\n\tn = iota\n)\n'),
    ("A.java", '@Key("§") class A {}'),
    ("A.cs", 'class A { void F(string key = "§") {} }'),
    ("a.php", '<?php class A { const KEY = "§"; }'),
    ("a.rs", 'const KEY: &str = "§";'),
    ("a.yaml", 'token: "§"\n'),
]
RUN = [
    ("a.py", 'host = "db"\nurl = f"pg://u:§@{host}/x"\nprint(url)\n', [sys.executable]),
    ("a.py", 'print("pg://u:§@%s/x" % "db")\n', [sys.executable]),
    ("a.py", "print('pg://u:§@{}/x'.format('db'))\n", [sys.executable]),
    ("a.sh", 'h=db\necho "pg://u:§@$h/x"\n', ["sh"]),
    ("a.sh", "echo 'pg://u:§@db/x'\n", ["sh"]),
]


def lookup(path, text):
    findings = Scanner().scan_text(text, path, personal=False).findings
    return lookup_for(text, findings[-1], Masker(Scanner(), findings))


@pytest.mark.parametrize(("path", "before", "after"), REWRITTEN)
def test_each_language_gets_its_own_idiom(path, before, after, fake):
    text = before.replace("§", fake())
    assert applied(text, lookup(path, text).edits) == after


@pytest.mark.parametrize(("path", "text"), LEFT_ALONE)
def test_nothing_is_offered_where_a_lookup_would_be_wrong(path, text, fake):
    assert lookup(path, text.replace("§", fake())) is None


@pytest.mark.parametrize(("path", "text", "interpreter"), RUN)
def test_a_program_prints_the_same_with_the_secret_in_its_environment(
    path, text, interpreter, fake
):
    value = fake("password")
    text = text.replace("§", value)
    found = lookup(path, text)
    program = applied(text, found.edits)
    variables = os.environ | {found.variable: value}
    done = subprocess.run([*interpreter, "-c", program], env=variables, capture_output=True)
    assert value not in program
    assert done.stdout.decode().strip() == f"pg://u:{value}@db/x"


def test_edits_quote_no_secret_that_stands_beside_the_value(fake):
    first, second = fake(), fake()
    for text in (f'a = "{first} and {second}"\n', f'a = {{"{first}": "{second}"}}\n'):
        said = repr(lookup("a.py", text)).replace("_", "").lower()
        assert "environ" in said
        assert first[-6:].lower() not in said
        assert second[-6:].lower() not in said
