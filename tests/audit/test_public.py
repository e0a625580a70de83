import base64
import hmac
import string
from random import Random

import pytest

from codeeraser.audit.decoys.public import is_public
from codeeraser.core.secret_text import SecretText
from codeeraser.demo.fakes import FAKES


def jwt(secret):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    claims = b'{"sub":"1234567890","name":"John Doe","iat":1516239022}'
    signed = ".".join(map(encoded, (b'{"alg":"HS256","typ":"JWT"}', claims)))
    return f"{signed}.{encoded(hmac.digest(secret.encode(), signed.encode(), 'sha256'))}"


def random_text(rng, length, alphabet=string.ascii_letters + string.digits):
    return "".join(rng.choices(alphabet, k=length))


def mail(local, domain):
    return f"{local}@{domain}"


PUBLIC = [
    jwt("your-256-bit-secret"),
    "".join(["AK", "IA", "IOSFODNN7", "EXAMPLE"]),
    "/".join(["wJalrXUtnFEMI", "K7MDENG", "bPxRfiCY"]) + "EXAMPLEKEY",
    *("8.8.8.8", "149.112.112.112", "208.67.222.222", "2606:4700:4700::1111", "2620:FE::FE"),
    "2001:4860:4860:0000:0000:0000:0000:8888",
    mail("linux-kernel", "vger.kernel.org"),
    mail("debian-devel", "lists.debian.org"),
    mail("dev", "kafka.apache.org"),
    mail("bug-coreutils", "gnu.org"),
    mail("python-dev", "python.org"),
    mail("noreply", "github.com"),
    mail("jane.doe", "example.com"),
]


@pytest.mark.parametrize("value", PUBLIC, ids=range(len(PUBLIC)))
def test_a_public_value_is_public_only_by_itself(value):
    assert is_public(SecretText(value))
    rng = Random(value)
    for _ in range(50):
        extra = random_text(rng, 16)
        for joint in ("", ".", "-", ":", "+", "@", "%", "\n"):
            assert not is_public(SecretText(extra + joint + value))
            assert not is_public(SecretText(value + joint + extra))


def test_what_only_resembles_a_public_value_is_not():
    rng = Random(0)
    token = FAKES["hex"](rng)
    for value in (
        jwt(token),
        FAKES["password"](rng) + "EXAMPLE",
        *("8.8.8.9", "208.67.222.221", "2001:4860:4860::8889", "2a07:a8c0::ab:12cd", "\ud800"),
        mail(FAKES["password"](rng), "example.com"),
        mail(token, "lists.debian.org"),
        mail("bounce-debian-devel=jane=corp.io", "lists.debian.org"),
        mail("jane", "kernel.org"),
        mail("jane", "apache.org"),
        mail("jane", "gnu.org"),
        mail("private", "kafka.apache.org"),
        mail("acme-oncall", "googlegroups.com"),
        mail("dev", "lists.acme.io"),
        mail("dev", "notvger.kernel.org"),
        mail("1234+jane", "users.noreply.github.com"),
    ):
        assert not is_public(SecretText(value)), value


def test_no_fresh_secret_is_public():
    rng = Random(1)
    assert not any(is_public(SecretText(make(rng))) for make in FAKES.values() for _ in range(300))
