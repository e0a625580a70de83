import base64
import json

import pytest

from tests.scan.fakes import Fakes, armour, found

# File, then the text before the key, between its lines, and after it.
WRAPPINGS = [
    ("id_rsa", "", "\n", "\n"),
    ("a.pem", "", "\r\n", "\r\n"),
    ("a.yaml", "tls:\n  key: |\n    ", "\n    ", "\nport: 443\n"),
    ("a.json", '{"private_key": "', "\\n", '\\n", "id": "main"}'),
    ("a.ipynb", '["k = \\"', "\\\\n", '\\""]'),
    ("a.java", 'String k = "', '\\n" +\n    "', '";'),
    ("a.cs", 'b.Append("', '");\nb.Append("', '");'),
    ("a.js", "const k = [\n  '", "',\n  '", "'];"),
    ("a.py", "# ", "\n# ", "\nimport os\n"),
    ("a.sh", 'echo "', '" >> f\necho "', '" >> f'),
    ("a.xml", "<key>", "&#10;", "</key>"),
    ("a.json", '"', "\\u000a", '"'),
    ("a.patch", "+", "\n+", "\n"),
    (".env", "SIGNING_KEY=", " ", "\n"),
    (".env", "SIGNING_KEY=", "", "\n"),
]


@pytest.mark.parametrize("last", [3, 10, 22, 48])
@pytest.mark.parametrize(("path", "before", "between", "after"), WRAPPINGS)
def test_one_span_covers_the_body_in_any_wrapping(path, before, between, after, last):
    lines = Fakes(last).key_lines(last)
    text = before + between.join([armour("BEGIN"), *lines, armour("END")]) + after
    assert found(text, path) == [between.join(lines)]


def test_headers_are_left_out_and_a_checksum_is_kept():
    fakes = Fakes()
    body = "\n".join(fakes.key_lines(10))
    headers = f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{fakes.hex(32).upper()}\n"
    assert found(f"{armour('BEGIN')}\n{headers}\n{body}\n{armour('END')}", "a.pem") == [body]
    label, body = "PGP PRIVATE KEY BLOCK", f"{body}\n={fakes.base64(3)}"
    text = f"{armour('BEGIN', label)}\nVersion: GnuPG v2\n\n{body}\n{armour('END', label)}"
    assert found(text, "a.asc") == [body]


def test_a_key_without_its_end_and_a_key_beside_a_certificate():
    fakes = Fakes()
    body, other = "\n".join(fakes.key_lines()), "\n".join(fakes.key_lines())
    certificate = f"{armour('BEGIN', 'CERTIFICATE')}\n{other}\n{armour('END', 'CERTIFICATE')}\n"
    assert found(f"{armour('BEGIN')}\n{body}\n", "a.txt") == [body]
    assert found(f"{armour('BEGIN')}\n{body}\n{armour('END')}\n{certificate}", "a.pem") == [body]


def test_other_containers():
    fakes = Fakes()
    body = "\n".join(fakes.key_lines())
    putty = f"Public-Lines: 1\n{fakes.base64(48)}\n"
    putty += f"Private-Lines: 6\n{body}\nPrivate-MAC: {fakes.hex(40)}"
    assert found(putty, "a.ppk") == [body]
    for label, secret in (("EC PRIVATE KEY", True), ("CERTIFICATE", False)):
        pem = f"{armour('BEGIN', label)}\n{body}\n{armour('END', label)}\n"
        wrapped = base64.b64encode(pem.encode()).decode()
        assert found(f"data:\n  tls.key: {wrapped}\n", "a.yaml") == [wrapped] * secret
    private = fakes.chars(43)
    assert private in found(json.dumps({"kty": "OKP", "d": private}), "a.json")


@pytest.mark.parametrize(
    "template", ['HEAD = "<"\nTAIL = ">"\n', "<\n...\n>\n", 'pem = "<\\n" + body + "\\n>"']
)
def test_a_header_without_a_key_stays_quiet(template):
    assert found(template.replace("<", armour("BEGIN")).replace(">", armour("END")), "a.py") == []
