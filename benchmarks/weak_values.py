"""How many random passwords read as words, and so are replaced only as credentials."""

from random import Random
from string import ascii_letters, ascii_lowercase, digits

from codeeraser.scan.known.weak import is_weak

ALPHABETS = {
    "both cases and digits": ascii_letters + digits,
    "lower case and digits": ascii_lowercase + digits,
    "lower case alone": ascii_lowercase,
}
DRAWS = 10_000


def main() -> None:
    rng = Random(0)
    for name, alphabet in ALPHABETS.items():
        for length in (8, 12, 16):
            weak = sum(is_weak("".join(rng.choices(alphabet, k=length))) for _ in range(DRAWS))
            print(f"{name}, {length} characters: {weak / DRAWS:.2%}")


if __name__ == "__main__":
    main()
