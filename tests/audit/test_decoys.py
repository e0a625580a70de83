import base64
import re
import subprocess
from random import Random

import pytest

from codeeraser.audit.decoys.public import is_public
from codeeraser.audit.decoys.slots import draw_decoy, unguessable_slots
from codeeraser.audit.pieces import cut_pieces
from codeeraser.core.secret_text import SecretText
from codeeraser.demo.fakes import FAKES, fake_domain, fake_name
from codeeraser.scan.records import Category
from codeeraser.scan.split import Context, Sample
from tests.loading import secrets_in


def sample(value, before="x = ", category=Category.CREDENTIAL, **more):
    return Sample(
        "id", SecretText(value), category, Context(SecretText(before)), SecretText(""), **more
    )


def unguessable(some_sample):
    value = some_sample.value.reveal()
    return "".join(value[slot.start : slot.end] for slot in unguessable_slots(some_sample))


def decoys(some_sample, count=20):
    slots, rng = unguessable_slots(some_sample), Random(1)
    return [draw_decoy(some_sample.value.reveal(), slots, rng)[0] for _ in range(count)]


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("github", r"ghp_[A-Za-z0-9]{36}"),
        ("gitlab", r"glpat-[A-Za-z0-9]{20}"),
        ("stripe", r"sk_live_[A-Za-z0-9]{24}"),
        ("huggingface", r"hf_[A-Za-z]{34}"),
        ("aws_id", r"AKIA[A-Z0-9]{16}"),
        ("hex", r"[0-9a-f]{32}"),
        ("words", r"[a-z]{3,}-[a-z]{3,}-[a-z]{3,}\d\d"),
        ("camel", r"([A-Z][a-z]{2,}){3}\d\d!"),
    ],
)
def test_decoys_are_fresh_values_of_the_same_kind(kind, form):
    rng = Random(0)
    for value in (FAKES[kind](rng) for _ in range(25)):
        drawn = decoys(sample(value), 8)
        assert all(re.fullmatch(form, decoy) for decoy in drawn)
        assert len({value, *drawn}) == 9
        assert len(unguessable(sample(value))) >= len(value) / 2


def test_a_prefix_and_a_jwts_claims_are_not_scored():
    rng = Random(0)
    token, signature = FAKES["stripe"](rng), FAKES["password"](rng) + FAKES["password"](rng)
    claims = (base64.urlsafe_b64encode(p).decode() for p in (b'{"alg":"HS256"}', b'{"n":123}'))
    assert unguessable(sample(token)) == token.removeprefix("sk_live_")
    assert unguessable(sample(".".join([*claims, signature]))) == signature


def test_no_part_of_a_passphrase_is_left_out():
    rng = Random(0)
    words = [word for _ in range(7) for word in FAKES["words"](rng)[:-2].split("-")]
    words[3] = words[3].title()
    assert unguessable(sample("-".join(words) + "9")) == "".join(words) + "9"
    (piece,) = cut_pieces(sample(mixed := f"{words[0]}-Schlüssel-ключ"))
    assert (piece.fair, len(piece.slots)) == (False, len(mixed))


def test_a_placeholder_is_public_but_not_a_value_that_contains_one():
    assert is_public(SecretText("changeit")) and is_public(SecretText("your_api_key_here"))
    assert not is_public(SecretText("exchangeitem" + FAKES["password"](Random(0))))


def test_what_the_context_spells_out_is_not_scored():
    rng = Random(0)
    shared, own = FAKES["hex"](rng)[:12], FAKES["hex"](rng)
    assert unguessable(sample(shared + own, f"tenant = {shared}\nkey = ")) == own
    word, *rest = FAKES["words"](rng).split("-")
    assert unguessable(sample("-".join([word, *rest]), f"{word}_password = ")) == "".join(rest)


def test_words_in_disguise_get_words_in_the_same_disguise():
    value = "".join(word.title() for word in ("rocket", "meadow")).replace("o", "0")
    assert all(re.fullmatch(r"([A-Z0][a-np-z0]+){2}", d) for d in decoys(sample(value)))


def test_an_address_is_scored_on_what_its_owners_name_does_not_give_away():
    rng = Random(3)
    (given, surname), domain = fake_name(rng), fake_domain(rng)
    named = f"Author: {given.title()} {surname.title()} <"

    def email(local, before, at=domain, **more):
        return sample(f"{local}@{at}", before, Category.PERSONAL, **more)

    assert unguessable(email(f"{given}.{surname}", "to = ")) == given + surname
    for local in (f"{given}.{surname}", given[0] + surname, given + surname):
        assert unguessable(email(local, named)) == domain.partition(".")[0]
        assert not cut_pieces(email(local, named, shared_domain=True))[0].fair
        assert not cut_pieces(email(local, named, "gmail.com"))[0].fair


def test_a_value_with_nothing_to_guess_has_no_fair_decoys_but_can_be_trained_on():
    for value in ("postgres", "123456", "ключ", "!!!"):
        (piece,) = cut_pieces(sample(value, "user = postgres\npassword = "))
        assert not piece.fair
        assert draw_decoy(value, piece.slots, Random(0))[0] != value


def private_key(*arguments):
    command = ["openssl", "genpkey", "-algorithm", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_long_key_is_covered_whole():
    (secret,) = secrets_in({"server.key": private_key("RSA")})
    pieces = cut_pieces(secret.samples[0])
    body = secret.value.reveal()

    assert "".join(piece.text.reveal() for piece in pieces) in body
    assert sum(len(piece.slots) for piece in pieces) > 0.9 * len(body)
    assert all(piece.fair and len(piece.slots) <= 64 for piece in pieces)
    last = pieces[-1]
    earlier = last.context.text.reveal()[slice(*last.context.hidden[-1])]
    assert body.startswith(earlier + last.text.reveal())


@pytest.mark.parametrize(
    "algorithm", [["ED25519"], ["RSA"], ["EC", "-pkeyopt", "ec_paramgen_curve:P-256"]]
)
def test_what_all_keys_of_a_type_have_in_common_is_not_scored(algorithm):
    one, other = (secrets_in({"k.pem": private_key(*algorithm)})[0].samples[0] for _ in range(2))
    value, other_value = one.value.reveal(), other.value.reveal()
    scored = [slot.start for slot in unguessable_slots(one)][:24]
    # By chance 1 in 64 would agree; a header that was scored would agree throughout.
    assert sum(value[i] == other_value[i] for i in scored) < 8


@pytest.mark.parametrize("seed", range(4))
def test_any_value_gives_pieces_whose_slots_are_in_order_and_inside(seed):
    rng = Random(seed)
    parts = [*'-_.:@/+= \n\\"é🙂$', "MII", "password", "Tiger", "2024", "1234", "a1b2c3d4", "eyJ"]
    for _ in range(150):
        value = "".join(
            FAKES["password"](rng) if rng.random() < 0.2 else rng.choice(parts)
            for _ in range(rng.randint(1, 25))
        )
        for piece in cut_pieces(sample(value, "password = ", rng.choice(list(Category)))):
            text = piece.text.reveal()
            edges = [0, *(edge for s in piece.slots for edge in (s.start, s.end)), len(text)]
            assert edges == sorted(edges)
            assert ("password = " + value).startswith(piece.context.text.reveal() + text)
            decoy, spans = draw_decoy(text, piece.slots, rng)
            for slot, span in zip(piece.slots, spans, strict=True):
                assert decoy[slice(*span)] in slot.choices
