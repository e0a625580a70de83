"""The CPU time that one line of 1 MB takes, for many things that it could repeat.

Usage: python benchmarks/scan_lines.py
"""

import random
import time
from collections.abc import Iterator

from codeeraser.scan.engine import Scanner
from codeeraser.scan.rules import built_in_rules

SIZE = 1_000_000
PATHS = ("a.py", "a.yaml", "a.txt")
# "#" becomes a fresh number and "~" a fresh random word, so that no two stretches are alike.
UNITS = [
    *(" ", "a", "(", '"', "\\", "a@", "a@b.", "1.", "2001:", "eyJ", "eyJa.", "sk-", "A", "AC1"),
    *("pwd", "pwd ", "pwd=", "pwd=#", "pwd=~ ", "password:", "password=~;", 'password="'),
    *(
        'password="~",',
        'key="~"',
        "token = f(",
        "pass pass#",
        "<password>",
        "<key>#",
        "value: key ",
    ),
    *("://a:", "://a:b@", "://a:~@h ", "http://", "mysql ", "mysql -p~ ", "login(a,", "Bearer "),
    *("Bearer ~ ", '"~~",', "~@b.io ", "93.184.1.#,", "ghp_", "ghp_~~~ ", "xoxb-1-", "@tcp(:"),
    *("-----BEGIN PRIVATE KEY-----", "BEGIN PRIVATE KEY-----~~", "Private-Lines: #", "glrt-"),
    *("LS0tLS1CRUdJTi", "pypi-AgEIcHlwaS5vcmc", " -u a:", "12345678:", "authorization: ", "key~"),
    *("password # gitleaks:allow ", "password" + " " * 700, "pwd: |", "key/", "~", "pwd='#'"),
    *("zq_~~ ", "QUJD", "%41", "%41~ ", "+1 # ", "phone ", "tel: 312#-", "name: A", "address 1 A "),
    *("insert into a(pwd) values('~')", "4111 ", "zip -P ", "key = (", "key'", ";pwd=a;uid="),
    *("the password is ~. ", "log in a# ", "密码 abcdef", "Ab Cd, 1# Ef Road ", "Ab Cd <~@b.io> "),
    *('"~"==token;', 'f#(a,pwd);f#(1,"~");'),
]


def lines() -> Iterator[tuple[str, str]]:
    chance = random.Random(0)

    def fresh(character: str) -> str:
        if character == "#":
            return str(chance.randrange(200))
        return "".join(chance.choices("abcdefghijkABCDEFGHIJK0123456789", k=16))

    for unit in UNITS:
        parts, size = [], 0
        while size < SIZE:
            parts.append("".join(fresh(c) if c in "#~" else c for c in unit))
            size += len(parts[-1])
        yield unit, "".join(parts)[:SIZE]
    every = " ".join(rule.trigger.replace("|", " ").replace("\\", "") for rule in built_in_rules())
    yield "every trigger", (every * (SIZE // len(every) + 1))[:SIZE]


def main() -> None:
    scanner = Scanner()
    timings = []
    for unit, line in lines():
        for path in PATHS:
            began = time.process_time()
            scanner.scan_text(line, path)
            timings.append((time.process_time() - began, unit[:30], path))
    print(f"The slowest of {len(timings)} lines:")
    for seconds, unit, path in sorted(timings, reverse=True)[:10]:
        print(f"{seconds:6.2f} s  {unit!r} in {path}")


if __name__ == "__main__":
    main()
