import os
import subprocess
import sys

import pytest

from codeeraser.scan.engine import Scanner
from codeeraser.scan.lookups.edits import applied, lookup_for
from codeeraser.scan.masks import Masker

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
    # The system's variables, and those that the file has a use for.
    ("a.py", 'import os\npwd = "§"\n', 'import os\npwd = os.environ["PWD_SECRET"]\n'),
    ("a.rb", "a = ENV['KEY']\nkey = '§'\n", "a = ENV['KEY']\nkey = ENV.fetch(\"KEY_2\")\n"),
    (
        "a.sh",
        'f "a ${GITHUB_TOKEN:?}" "b §"\n',
        'f "a ${GITHUB_TOKEN:?}" "b ${GITHUB_TOKEN_2:?}"\n',
    ),
    ("a.sh", 'GITHUB_TOKEN=$1\nf "§"\n', 'GITHUB_TOKEN=$1\nf "${GITHUB_TOKEN_2:?}"\n'),
    ("a.py", 'import os\nKEY="§"\n', 'import os\nKEY=os.environ["KEY"]\n'),
    # A fallback.
    ("a.py", 'import os\nkey = os.getenv("GH", "§")\n', 'import os\nkey = os.environ["GH"]\n'),
    ("a.rb", "key = ENV.fetch('GH', '§')\n", 'key = ENV.fetch("GH")\n'),
    (
        "a.py",
        'import os\nkey = os.environ.get("KEY") or "§"\n',
        'import os\nkey = os.environ["KEY"]\n',
    ),
    (
        "a.py",
        "import os\nkey = a or os.getenv('GH') or '§'\n",
        'import os\nkey = a or os.environ["GH"]\n',
    ),
    ("a.js", 'const key = process.env.GH || "§";', "const key = process.env.GH;"),
    ("a.ts", 'const key = process.env["GH"] ?? "§";', "const key = process.env.GH!;"),
    ("a.rb", "key = ENV['GH'] || '§'\n", 'key = ENV.fetch("GH")\n'),
    ("a.php", "<?php $key = getenv('GH') ?: '§';", "<?php $key = getenv('GH');"),
    ("a.kt", 'val key = System.getenv("GH") ?: "§"\n', 'val key = System.getenv("GH")\n'),
    (
        "A.cs",
        'class A { string k = Environment.GetEnvironmentVariable("GH") ?? "§"; }',
        'class A { string k = System.Environment.GetEnvironmentVariable("GH"); }',
    ),
    # A part of a string.
    ("a.js", 'f({a: "token §"});', 'f({a: "token " + process.env.A_SECRET});'),
    (
        "a.js",
        'a = "token §" // b\n  .trim();',
        'a = ("token " + process.env.A_SECRET) // b\n  .trim();',
    ),
    (
        "a.go",
        'package a // b\n\nvar key = "§"\n',
        'package a // b\n\nimport "os"\n\nvar key = os.Getenv("KEY")\n',
    ),
    (
        "a.py",
        'import os.path\nfrom os import sep\nkey = "§"  # os\n',
        'import os.path\nfrom os import sep\nkey = os.environ["KEY"]  # os\n',
    ),
    (
        "a.kt",
        'const val KEY = "§"\nval b = KEY\n',
        'val KEY = System.getenv("KEY")\nval b = KEY\n',
    ),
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
    ("a.js", 'a = b\n"token §".split(" ").forEach(f)'),
    ("a.bzl", 'token = "§"\n'),
    ("a.kt", '@file:A("§")\nval a = 1\n'),
    ("a.ts", 'declare const key = "§";'),
    # The lookup's first name means something else.
    ("a.py", 'os = "linux"\nkey = "§"\n'),
    ("a.py", 'from a import os\nkey = "§"\n'),
    ("a.py", 'def f():\n    key = "§"\n    import os\n'),
    ("a.go", 'package a\nfunc f(os string) { key := "§" }\n'),
    ("a.js", 'function process() { return "§"; }'),
    # The constant is needed as one.
    ("a.go", 'package a\nconst key = "§"\nconst b = key + "b"\n'),
    ("a.kt", 'const val KEY = "§"\nconst val B = KEY + "b"\n'),
    ("A.cs", 'class A { const string Key = "§"; const string B = Key + "b"; }'),
    ("A.java", 'class A { static final String KEY = "§"; @B(KEY) int b; }'),
    # The lookup has another type, or does not live long enough.
    ("a.ts", 'const key = "§" as const;'),
    ("a.go", 'package a\nvar key Token = "§"\n'),
    ("A.cs", 'class A { void F() { var key = "§"u8; } }'),
    ("a.rs", 'fn f() -> &\'static str { "§" }'),
    ("a.rs", 'fn f() { let key: &\'static str = "§"; }'),
    ("a.rs", 'fn f() { let key = Some("§"); }'),
    ("a.rs", 'fn f() { let key = if a { "§" } else { "b" }; }'),
    # The variable's value would be read as a format.
    ("a.py", 'url = "pg://u:§@%s/x" % host\n'),
    ("a.py", 'url = "pg://u:§@{}/x".format(host)\n'),
]
RUN = [
    ("a.py", 'host = "db"\nurl = f"pg://u:§@{host}/x"\nprint(url)\n', [sys.executable]),
    ("a.py", 'print(" pg://u:§@db/x"[1:])\n', [sys.executable]),
    ("a.py", "print('my://u:§@db/x'\n    .replace('my://', 'pg://'))\n", [sys.executable]),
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
