from random import Random

import pytest

from codeeraser.demo.fakes import FAKES
from codeeraser.scan.split import PLACEHOLDER
from tests.loading import secrets_in


def hidden(context):
    return [context.text.reveal()[start:end] for start, end in context.hidden]


def test_a_value_in_several_places_is_one_secret_with_its_distinct_contexts():
    token = FAKES["github"](Random(0))
    line = f'TOKEN = "{token}"\n'
    (secret,) = secrets_in({"a.py": line, "copy_of_a.py": line, "b.sh": f"gh login {token}\n"})
    assert [finding.path for finding in secret.findings] == ["a.py", "copy_of_a.py", "b.sh"]
    assert [s.context.text.reveal() for s in secret.samples] == ['TOKEN = "', "gh login "]
    assert token not in repr(secret)


def test_copies_are_replaced_and_neighbours_stay_but_are_hidden():
    rng = Random(0)
    key_id, password = FAKES["aws_id"](rng), FAKES["password"](rng)
    text = f"# was {password}\nAWS_ACCESS_KEY_ID={key_id}\nDB_PASSWORD={password}\n"
    first, second = (secret.samples[-1].context for secret in secrets_in({".env": text}))

    assert second.text.reveal() == f"# was {PLACEHOLDER}\nAWS_ACCESS_KEY_ID={key_id}\nDB_PASSWORD="
    assert hidden(second) == [PLACEHOLDER, key_id]
    assert hidden(first) == [password], "no rule finds it in the comment, but it is a secret"


@pytest.mark.parametrize("seed", range(30))
def test_wherever_the_context_begins_no_secret_is_left_unhidden(seed):
    rng = Random(seed)
    values = [FAKES["github"](rng) for _ in range(3)]
    newline = rng.choice(["\n", "\r\n"])
    lines = [
        f'v{i} = "{rng.choice(values)}"' if rng.random() < 0.7 else f"é{i} = '{'🙂' * i}'"
        for i in range(60)
    ]
    for secret in secrets_in({"many.py": newline.join(lines)}):
        for sample in secret.samples:
            context = sample.context.from_offset(rng.randrange(len(sample.context)))
            text = context.text.reveal()
            assert secret.value.reveal()[-8:] not in text
            assert all(text[cut] in "vé" for cut in context.cuts)
            for part in hidden(context.edited(str.upper)):
                assert any(value.endswith(part) for value in [*values, PLACEHOLDER])
            outside = []
            context.edited(lambda stretch, outside=outside: outside.append(stretch) or stretch)
            assert not any(value[-8:] in "".join(outside) for value in values)
