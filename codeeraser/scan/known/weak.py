"""Values that ordinary text holds too, such as `postgres`, and where one is a credential."""

import re
import string
from functools import cache, lru_cache
from itertools import pairwise

from codeeraser.scan.detectors.names import Kind, kind_of, word_set
from codeeraser.scan.detectors.randomness import looks_random
from codeeraser.scan.text.expressions import expression

# The characters of scripts that have no spaces. One of them continues no word.
WIDE = "\u2e80-\U0010ffff"
PIECE = expression(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Random letters are often made of shorter words, so of those only the ones below count.
_SHORTEST_PART = 4
_SHORT = word_set(
    "a an as at by db do go id in io is it js me mq ms my no of ok on or os pg py qa to ui up us "
    "add all and api app aws bar bot box cms crm css dev env erp foo for ftp get git hub job key "
    "lab lib log mac map max min net new not old ops out php pro run set sql ssh sys the tmp url "
    "use web www xml"
)
# Programs whose name is often their password, and that no dictionary has.
_PROGRAMS = word_set(
    "activemq adminer alfresco ansible arango artifactory authelia authentik bitnami camunda "
    "clickhouse couch drupal etcd gerrit gitea grafana graylog haproxy http icinga influx jboss "
    "joomla jupyter kibana kube kubernetes laravel ldap localhost logstash magento matomo "
    "memcached minio mlflow moodle mosquitto nacos nagios nginx odoo percona plone portainer "
    "postgis postgre postgres prestashop redis redmine scylla smtp solr sonarqube splunk sqlite "
    "strapi supabase symfony sysdba telegraf traefik trino wildfly zabbix"
)
# A date, or a round number.
_YEAR, _MONTH, _DAY = r"(?:19[5-9]|20[0-3])\d", "(?:0[1-9]|1[0-2])", r"(?:[0-2]\d|3[01])"
_USUAL_NUMBER = expression(
    rf"{_YEAR}{_MONTH}{_DAY}|(?:{_DAY}{_MONTH}|{_MONTH}{_DAY}){_YEAR}|\d*0000"
)

_SHORTEST, _SHORTEST_NUMBER, _SHORTEST_PHRASE, _LONGEST_NAME = 6, 8, 12, 24
_WORD = r"(?:[A-Z]?[a-z]{2,16}+|[A-Z]{2,16}+)(?![a-z])"
# As a program or a package is named: `elasticsearch`, `RabbitMQ`, `keycloak-admin`, `base64`.
_NAME = expression(rf"{_WORD}(?:[-_.]?{_WORD})?|[a-z]{{2,16}}\d\d?")
# Short words in any script, which may be too odd for `looks_random`: `zabbix`, `my_db`.
_LETTERS = expression(r"[^\W\d_][^\W\d_A-Z]*(?:[-_.][^\W\d_A-Z]+)*")
# The bits that each letter takes at the start of a word, after an a, after a b and so on: minus
# the binary logarithm of its share there, among the words of Python's standard library.
_BITS = """
    45344555487545547434565899 94459759596343959342667769 36663799359267469446389959
    39583893594479299463589979 46752779289587479546578869 47436568798453757334867579
    49763489299488378455499959 48882854499564579346487988 27972899399567389574598979
    56455559999452469544959795 37672777676777367657277767 57662659397494667636675969
    38752799298397379855579939 25872999397657439957599989 48433538496676579833568989
    66548769696442549345455799 38773796498398349354597969 67767777777676777657077777
    38552769397656369544678969 59472784396667548842497969 38672794299577469445587959
    54564569599442649333899999 28691798399988599889897889 28763784298594379346877899
    57463786388556727762776567 65464667488543528633865886 38861688388777488875888856
""".split()  # noqa: SIM905 (a table)
# Words take fewer bits for each letter than this, and random letters more. Each word of a name
# gets the spare bits, so that an odd one such as `zabbix` passes.
_BITS_FOR_A_LETTER, _SPARE_BITS = 4, 8
_ABBREVIATION = expression(r"(?i)sql|php|db|mq|http|ftp|ssh|smtp|ldap")

_SIGNS = expression(r"[^\w.-].*[^\w.-]")

_NEAR = 120
_OPENING = r"""(?:[bu@]?\\*["'`]|\*\*)"""
_QUOTE = r"""\\*["']"""
# `name = "`, `"name": "`, `<name>`, `--name `, `name("`, `"name", "` and `NAME '`.
_NAMED = expression(
    rf"""(?<![\w-])(?:--?([\w-]++)[ \t]++{_OPENING}?|([\w-]++)[\\"'`\]*]*+(?:
        (?::[ ]?\w++)?[ \t]*+(?::=|=>|:-|[:=>])\s*+{_OPENING}?
        |(?:\(|(?<=["']),|["'][ ]value=|[ \t])[ \t]*+{_QUOTE}))\Z""",
    re.VERBOSE,
)
# Each with what must follow the value.
_PLACES = [
    (expression(rf"(?:{before})\Z"), expression(after))
    for before, after in [
        (r"""(?:://|["'])[\w.%@-]*+:""", "@"),
        (r"\s(?:-u|--user)[ =]\W?[\w.@-]++:|\s-p[\"']?|sshpass -p \W?", ""),
        (rf"(?i:identified (?:with \w+ )?by) {_QUOTE}", ""),
        (
            rf"(?i:(?:log_?in|sign_?in|auth|credential)\w*+[ =:]*+[(\[](?:[^()\n]*,)?"
            rf"|connect\w*+\([^()\n]*,) ?{_QUOTE}",
            rf"{_QUOTE}\s*[)\]]",
        ),
        (
            r"(?i:\bpass(?:word|phrase|code)\b(?:[^\n.,;]{0,60}(?: (?:is|was)(?: now| still)?:?"
            r"|\?(?: ?it(?:'s| is))?)| (?:(?:is|was|been) (?:re)?set )?to)"
            rf"|\b(?:log|sign) ?(?:in|on) as \S+ (?:with|and|/))\s*{_OPENING}?",
            "",
        ),
    ]
]
# The word goes on as a longer one, or as code.
_GOES_ON = expression(rf"[(\[]|[-./:]?[^\W{WIDE}]|[-./:]/")
# Before the name of a program: more of a name or a path, a keyword, or a setting that names one.
_BEFORE_A_NAME = expression(
    rf"""(?:[^\W_{WIDE}](?<!\\[nrt])(?<!\s-p)|\w[-_.]|(?:[\s"'.~/]|/[\w.-]++)/|_
    |(?:\b(?:import|package|namespace|module|install|cd)|^[ \t]*+from)[ ]["']?|\brequire\(["']
    |(?i:name|user|db|database|schema|host|image|service|app|project)[\\"']*+[ ]?[:=][ ]?{_OPENING}?
    )\Z""",
    re.VERBOSE | re.MULTILINE,
)


def is_words(text: str) -> bool:
    """Digits beside words are passed over. Digits alone must be a number that is often written."""
    if text.isdecimal():
        number = int(text)
        is_binary = not number & (number - 1) or not number & (number + 1)
        return is_binary or bool(_USUAL_NUMBER.fullmatch(text)) or text in _dictionary()
    return all(_is_compound(piece.lower()) for piece in PIECE.findall(text))


@lru_cache(maxsize=1 << 14)
def _is_compound(letters: str) -> bool:
    return _is_word(letters) or any(
        _is_word(letters[:cut]) and _is_compound(letters[cut:])
        for cut in range(2, len(letters) - 1)
    )


def _is_word(letters: str) -> bool:
    return letters in (_SHORT if len(letters) < _SHORTEST_PART else _dictionary())


@cache
def _dictionary() -> frozenset[str]:
    """English words, people's names and common passwords."""
    from zxcvbn.frequency_lists import FREQUENCY_LISTS

    return frozenset(_PROGRAMS).union(*FREQUENCY_LISTS.values())


def is_weak(value: str) -> bool:
    """Whether it could be a word, a name or a number that has nothing to do with the secret."""
    if len(value) > _LONGEST_NAME:
        return False
    word = value.strip(string.punctuation)
    if len(value) < _SHORTEST:
        return True
    if word.isdecimal():
        return len(word) < _SHORTEST_NUMBER or (len(word) == _SHORTEST_NUMBER and is_words(word))
    spoken = _ABBREVIATION.sub("ate", word)
    if len(word) < _SHORTEST_PHRASE and _LETTERS.fullmatch(word):
        return not word.isascii() or reads_as_words(spoken)
    return bool(_NAME.fullmatch(word)) and reads_as_words(spoken) and not looks_random(spoken)


def is_common(value: str) -> bool:
    """Whether it is a real word. Another weak value is a rare name, or random letters."""
    if len(value) < _SHORTEST or not value.isascii():
        return is_weak(value)
    is_plain = not _SIGNS.search(value) and (not PIECE.search(value) or is_words(value))
    return is_plain and is_weak(value)


def is_namesake(text: str, start: int, end: int) -> bool:
    """Whether the value there may mean something else than the secret.

    A common word may, unless it stands as a credential. A rare name has to stand as a name.
    """
    if not is_weak(value := text[start:end]):
        return False
    before = text[max(0, start - _NEAR) : start]
    if _GOES_ON.match(text, end):
        return True
    if (named := _NAMED.search(before)) and kind_of(named[1] or named[2]) >= Kind.SECRET:
        return False
    if any(follows.match(text, end) and leads.search(before) for leads, follows in _PLACES):
        return False
    return is_common(value) or bool(_BEFORE_A_NAME.search(before))


def reads_as_words(text: str) -> bool:
    words = [[ord(letter) - ord("a") for letter in word.lower()] for word in PIECE.findall(text)]
    bits = [int(_BITS[last + 1][new]) for word in words for last, new in pairwise([-1, *word])]
    return sum(bits) <= _BITS_FOR_A_LETTER * len(bits) + _SPARE_BITS * len(re.split("[-_.]", text))
