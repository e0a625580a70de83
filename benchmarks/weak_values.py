"""How many random passwords are missed in a sentence, whole or with one wrong character."""

from collections import Counter
from random import Random
from string import ascii_letters, ascii_lowercase, digits, punctuation

from codeeraser.core.keys import Key
from codeeraser.core.secret_text import SecretText
from codeeraser.scan.known.fingerprints import Fingerprints
from codeeraser.scan.known.matcher import Matcher

ALPHABETS = {
    "both cases, digits and signs": ascii_letters + digits + punctuation,
    "both cases and digits": ascii_letters + digits,
    "lower case and digits": ascii_lowercase + digits,
    "lower case alone": ascii_lowercase,
    "digits alone": digits,
}
DRAWS, SLOW_DRAWS, LENGTH = 10_000, 500, 8


def main() -> None:
    rng, key = Random(0), Key(b"for this benchmark alone")
    for name, alphabet in ALPHABETS.items():
        missed = Counter[str]()
        for draw in range(DRAWS):
            value, at = "".join(rng.choices(alphabet, k=LENGTH)), rng.randrange(LENGTH)
            near = f"try {value[:at]}{rng.choice(alphabet)}{value[at + 1 :]} now"
            matcher = Matcher([secret := SecretText(value)])
            missed["whole"] += not matcher.find(f"try {value} now")
            missed["near"] += not matcher.find(near)
            if draw < SLOW_DRAWS:
                missed["lost"] += not any(
                    Fingerprints({key.fingerprint(secret): ""}, key).find(near, 0)
                )
        print(
            f"{name}: whole {missed['whole'] / DRAWS:.2%}, near {missed['near'] / DRAWS:.2%}, "
            f"near by fingerprint {missed['lost'] / SLOW_DRAWS:.1%}"
        )


if __name__ == "__main__":
    main()
