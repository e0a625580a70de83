"""Fake secrets, made at run time, and small helpers to scan with."""

import base64
import json
import random
import string
import subprocess

from codeeraser.scan.engine import Scanner

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
WORDS = ["maple", "river", "stone", "tiger", "garden", "purple", "harbor", "violet", "cedar"]


class Fakes:
    def __init__(self, seed=0):
        self.random = random.Random(seed)

    def chars(self, count, alphabet=ALNUM):
        return "".join(self.random.choices(alphabet, k=count))

    def hex(self, count):
        return self.chars(count, HEX)

    def digits(self, count):
        return self.chars(count, string.digits)

    def base64(self, byte_count):
        return base64.b64encode(self.random.randbytes(byte_count)).decode()

    def password(self, length=18):
        return (
            self.chars(1, "ghkmp")
            + self.chars(length - 3)
            + self.chars(1, "GHKMP")
            + self.digits(1)
        )

    def dashed_words(self):
        first, second, third = self.random.sample(WORDS, 3)
        return f"{first}-{second.title()}-{third}{self.random.randrange(10, 100)}"

    def joined_words(self):
        words = "".join(word.title() for word in self.random.sample(WORDS, 3))
        return f"{words}{self.random.randrange(10, 100)}!"

    def github(self):
        return "ghp_" + self.chars(36)

    def jwt(self):
        parts = [b'{"alg":"HS256"}', json.dumps({"sub": self.hex(8)}).encode()]
        parts.append(self.random.randbytes(32))
        return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)

    def key_lines(self, last=22):
        return [self.base64(48) for _ in range(5)] + [self.base64(last)]


def armour(edge, label="RSA PRIVATE KEY"):
    return f"-----{edge} {label}-----"


def found(text, path, rules=()):
    return [finding.value.reveal() for finding in Scanner(rules).scan_text(text, path).findings]


def git(folder, *arguments):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(folder, files):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Change")
    return git(folder, "rev-parse", "HEAD").strip()
