"""Values that only the syntax ties to their names, and what only looks tied. § is the secret."""

import base64
import textwrap

import pytest

from tests.scan.fakes import Fakes, found
from tests.scan.people import personal_values

BY_CONSTRUCTOR = [
    ("a.cpp", 'void f() { std::string db_password("§"); }'),
    ("a.cpp", 'Link::Link() : port_(22), password_("§") {}'),
    ("A.java", 'class A { StringBuilder password = new StringBuilder("§"); }'),
    ("a.cs", 'class A { void F() { var apiToken = new AccessToken("§", expiry); } }'),
    ("a.kt", 'val password = StringBuffer("§")'),
    ("a.cpp", 'QString password = QStringLiteral("§");'),
    ("a.tf", 'locals {\n  password = sensitive("§")\n}\n'),
    ("a.tf", 'locals {\n  password = base64encode("§")\n}\n'),
    ("a.php", "<?php $password = trim('§');"),
]
BY_METHOD = [
    ("a.cpp", 'void f() { login->password.assign("§", 18); }'),
    ("A.java", 'class A { void f() { this.apiToken.set("§"); } }'),
    ("a.go", 'package a\nfunc f() { token.Store("§") }'),
    ("a.rs", 'fn f() { password.push_str("§"); }'),
    ("a.rb", 'db_password.replace("§")'),
]
BY_COPY = [
    ("a.c", 'void f() { strcpy(config->password, "§"); }'),
    ("a.c", 'void f() { strncpy((char *)wifi.password, "§", 32); }'),
    ("a.c", 'void f() { snprintf(api_token, sizeof(api_token), "%s", "§"); }'),
    ("a.cpp", 'void f() { strcpy_s(password, 64, "§"); }'),
    ("a.go", 'package a\nfunc f() { copy(secret[:], "§") }'),
]
LITERAL_FIRST = [
    ("A.java", 'class A { boolean f() { return "§".equals(adminPassword); } }'),
    ("A.java", 'class A { boolean f() { return "§".equals(user.getPassword()); } }'),
    ("a.py", 'if "§" == password:\n    pass\n'),
    ("a.py", 'ok = hmac.compare_digest("§", api_token)\n'),
    ("a.js", 'if ("§" !== req.body.password) deny();'),
    ("a.php", "<?php if (hash_equals('§', $_POST['password'])) { enter(); }"),
    ("a.c", 'int f() { return strcmp("§", password); }'),
]
AS_BYTES = [
    ("a.py", 'password = bytearray(b"§")\n'),
    ("a.cs", 'class A { byte[] secret = Encoding.UTF8.GetBytes("§"); }'),
    ("a.js", 'const secret = new TextEncoder().encode("§");'),
    ("a.swift", 'let password = Data("§".utf8)'),
    ("a.rs", 'const PASSWORD: &[u8; 18] = b"§";'),
    ("a.cpp", 'auto password = u8"§";'),
    ("A.java", 'class A { Object k = new SecretKeySpec("§".getBytes(), "AES"); }'),
    ("a.cs", 'class A { object k = new SymmetricSecurityKey(Encoding.ASCII.GetBytes("§")); }'),
]
BY_POSITION = [
    ("a.py", 'def enter(user, password):\n    pass  # é📚\n\nenter("runner01", "§")\n'),
    ("a.py", 'class A:\n    def go(self, pwd: str, n=1): ...\n\nA().go("§", 2)\n'),
    ("a.py", 'class Box:\n    def __init__(self, host, password): ...\n\nBox("node07x", "§")\n'),
    ("a.go", 'package a\nfunc f() { dial("node07ab", "§") }\nfunc dial(host, password string) {}'),
    ("A.java", 'class A { A(int n, String password) {} A a = new A(1, "§"); }'),
    ("A.java", 'class A { void f() { keys.load(stream, "§".toCharArray()); } }'),
    ("a.kt", 'val spec = PBEKeySpec("§".toCharArray(), salt, 1000, 256)'),
    ("a.swift", 'func enter(_ user: String, _ password: String) {}\nenter("ops", "§")'),
    ("a.ts", 'function enter(user: string, password: string) {}\nenter(name(1, 2), "§");'),
]
IN_ANY_CALL = [
    ("a.ts", 'const password = cdk.SecretValue.unsafePlainText("§");'),
    ("a.php", '<?php $user->password = Hash::make("§");'),
    ("a.tf", 'locals { password = coalesce(var.given, "§") }'),
    ("A.java", 'class A { void f() { user("ops").password(encoder.encode("§")); } }'),
    ("a.c", 'void f() { curl_easy_setopt(handle, CURLOPT_PASSWORD, "§"); }'),
    ("a.rs", 'fn f() { request.basic_auth("ops", Some("§")); }'),
    ("a.kt", 'val header = Credentials.basic("ops", "§")'),
    ("a.go", 'package a\nfunc f() { claims.SignedString([]byte("§")) }'),
    ("a.php", '<?php $mac = hash_hmac("sha256", $body, "§");'),
]
QUIET = [
    ("a.cs", 'class A { string f = "scale=on_error=pass:keep_size=1:format=yuv"; }'),
    ("a.py", 'options = "on_error=pass:keep_size=1{0}"\n'),
    ("a.c", 'void f() { snprintf(password, 9, "%02x%02x", a, b); }'),
    ("a.py", 'password = keyring.get_password("shop-cli2", "runner01")\n'),
    ("a.py", 'if password.startswith("§"):\n    log(token, "§")\n'),
    ("a.js", 'const text = password.replace("§", "");'),
    ("a.c", 'void f() { strcpy(password_hint, "§"); strcpy(user, "§"); }'),
    ("a.py", 'if "§" == user and password:\n    pass\n'),
    ("a.py", 'def enter(user, password):\n    pass\n\nenter("§", ask())\nleave(1, "§")\n'),
    ("A.java", 'class A { void f() { shuffle(1, "§".toCharArray()); load(1, "§"); } }'),
    # The name of a file.
    ("a.json", '{"S3Key": "¤.zip"}'),
    ("a.yml", "artifact_key: ¤.tar.gz\n"),
    ("a.py", 'put(Bucket="b", Key="¤.parquet")\n'),
    # The revision of a component.
    ("a.bb", 'SRCREV_auth = "¤"\n'),
    ("Dockerfile", "ARG GIT_COMMIT_LIBSECRET=¤\n"),
    ("a.yml", "revision_oauth: ¤\n"),
    # A condition after a table's name.
    ("a.js", 'store.select("api_key", "owner_id=?", [owner]);'),
    ("a.py", 'db.delete("access_token", "user_id=%s", user)\n'),
    ("a.kt", 'val rows = db.query("secrets", "t.created2>=:since")'),
    # Words and a variable.
    ("a.php", "<?php $a = ['token' => \"attempt{$n}\"];"),  # codeeraser:allow
    ("a.php", '<?php $password = "wrong_guess$i2";'),  # codeeraser:allow
    ("a.kt", 'val token = "attempt$n1"'),  # codeeraser:allow
    ("a.cs", 'class A { string token = $"attempt{n1}"; }'),
    ("a.rb", 'token = "attempt#@count1"'),  # codeeraser:allow
]


@pytest.mark.parametrize(
    ("path", "template"),
    [*BY_CONSTRUCTOR, *BY_METHOD, *BY_COPY, *LITERAL_FIRST, *AS_BYTES, *BY_POSITION],
)
def test_the_syntax_ties_a_value_to_its_name(path, template):
    for seed in range(5):
        secret = Fakes(seed).password()
        assert found(template.replace("§", secret), path) == [secret]


@pytest.mark.parametrize(("path", "template"), IN_ANY_CALL)
def test_a_generated_value_is_found_in_a_call_that_a_name_near_it_explains(path, template):
    for seed in range(5):
        secret = Fakes(seed).password()
        assert found(template.replace("§", secret), path) == [secret]


@pytest.mark.parametrize(("path", "template"), QUIET)
def test_what_only_looks_tied_is_quiet(path, template):
    fakes = Fakes()
    assert found(template.replace("§", fakes.password()).replace("¤", fakes.hex(40)), path) == []


def test_their_near_neighbours_are_still_found():
    digest, password = Fakes().hex(40), Fakes().password()
    assert found(f"COMMIT_TOKEN={digest}\n", ".env") == [digest]
    assert found(f'<?php $password = "{password}$n";', "a.php") == [f"{password}$n"]


@pytest.mark.parametrize(
    ("path", "template"),
    [("a.go", 'package a\nvar u = "/thumb/§"'), ("a.md", "![](/i/§)"), ("a.yml", "- GET /§ 200")],
)
def test_the_padding_of_base64_is_no_assignment(path, template):
    for seed, letters in enumerate(("_PWKe", "-pwdX", "_Key9")):
        fakes = Fakes(seed)
        address = f"{fakes.chars(15)}{letters}{fakes.chars(23)}=/{fakes.chars(30)}"
        assert found(template.replace("§", address), path) == []


@pytest.mark.parametrize("style", ["|", "|-", ">-", "!!binary |", "|2-", "| # rotated"])
@pytest.mark.parametrize("width", [20, 80])
def test_a_block_scalar_in_a_kubernetes_secret(style, width):
    plain = Fakes().password(30)
    lines = textwrap.wrap(base64.b64encode(plain.encode()).decode(), width)
    for section, value in (("data", "\n    ".join(lines)), ("stringData", plain)):
        text = f"kind: Secret\n{section}:\n  signing: {style}\n    {value}\n  user: b3Bz\n"
        assert found(text, "a.yaml") == [value]


@pytest.mark.parametrize("separator", [*"-.\t\u00a0\u202f\u2009\u2011", "  "])
def test_an_iban_with_other_separators(separator):
    for seed in range(5):
        iban = personal_values(seed)["iban"].replace(" ", separator)
        assert found(f"Pay to {iban}. Thanks.", "a.txt") == [iban]


@pytest.mark.parametrize("entity", ["&amp;", "&lt;", "&quot;", "&#39;"])
@pytest.mark.parametrize(
    "template",
    [
        '<add connectionString="Server=db;Password=§;User=app"/>',
        "<value>Server=db;User=app;Password=§</value>",
        "<pre>open(&quot;Server=db;Password=§&quot;)</pre>",
        "<pre>mysql -uroot -p§ shop</pre>",
    ],
)
def test_the_semicolon_of_an_entity_ends_no_value(template, entity):
    value = Fakes(1).password(7) + entity + Fakes(2).password(7)
    assert found(template.replace("§", value), "a.xml") == [value]


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("a.xml", "<url>jdbc:mysql://db/shop?user=app&amp;password=§&amp;ssl=true</url>"),
        ("a.csv", "setting,value\nhost,db\ndb_password,§\nname,shop\n"),
        ("a.csv", "value,unit,setting\ndb,,host\n§,,db_password\n"),
        ("a.md", "| Variable | Value |\n| --- | --- |\n| `SMTP_PASSWORD` | `§` |\n"),
    ],
)
def test_a_value_among_other_settings(path, template):
    assert found(template.replace("§", value := Fakes().password()), path) == [value]


@pytest.mark.parametrize("path", ["a.json", "a.txt"])
def test_a_number_in_json_is_a_password_but_no_count_of_tokens(path):
    pin = f"7{Fakes().digits(7)}"
    assert found(f'{{"o": {{"password": {pin}}}, "max_token": 1{pin}}}', path) == [pin]
