"""The library's messages, which speak of the command line, in the editor's terms."""

import re

from codeeraser.api.editor import NOT_FROM_FILE, TYPES, choices

NOT_TESTED = "No secret was found, so the model is untested"
_OPTIONS = {"endpoint": "codeeraser.endpoint", "served-model": "codeeraser.servedModel"}
_COMMANDS = {"refresh": "Erase All", "probe": "Probe the Workspace"}
_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]*[a-z])(?: (\w+)\b)?")
# A command of git's, say, is to be pasted as it is. The group keeps one of ours.
_FOREIGN = re.compile(r"(`codeeraser [^`]*`)|`[^`]*`")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z`])")
_CLAUSE_END = re.compile(r"(,? or |,? and |[;:] )(?![^`]*`(?:[^`]*`[^`]*`)*[^`]*$)")


def in_editor_terms(message: str) -> str:
    """A flag becomes its setting. Advice that only the command line can follow is left out."""
    if "--" not in message and "`codeeraser " not in message:
        return message
    for command, title in _COMMANDS.items():
        message = message.replace(f"`codeeraser {command}`", f'"{title}"')
    kept = filter(None, map(_without_flags, _SENTENCE_END.split(message)))
    return " ".join(kept)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _without_flags(sentence: str) -> str:
    parts = ["", *_CLAUSE_END.split(sentence.removesuffix("."))]
    kept: list[str] = []
    for joint, clause in zip(parts[::2], parts[1::2], strict=True):
        flags = [match[1] for match in _FLAG.finditer(_FOREIGN.sub(r"\1", clause))]
        if not flags:
            kept += joint, clause
        elif "`codeeraser " not in clause and all(map(_is_setting, flags)):
            kept += joint, re.sub(r"\b[Pp]ass (?=the )", "use ", _FLAG.sub(_as_setting, clause))
    text = "".join(kept[1:])
    if text and sentence[:1].isupper():
        text = text[0].upper() + text[1:]
    return text and text + "." * sentence.endswith(".")


def _is_setting(flag: str) -> bool:
    """Advice on the seed follows advice on training's own flags, and cannot stand alone."""
    return flag in _OPTIONS or (flag.replace("-", "_") in TYPES and flag != "seed")


def _as_setting(match: re.Match[str]) -> str:
    flag, word = match.groups()
    name, rest = flag.replace("-", "_"), f" {word}" if word else ""
    if not _is_setting(flag):
        return match[0]
    if name in NOT_FROM_FILE:
        return f"the environment variable CODEERASER_{name.upper()}=1{rest}"
    if flag not in _OPTIONS and word in choices(name):
        return f'the setting `{flag} = "{word}"`'
    return f"the setting `{_OPTIONS.get(flag, flag)}`{rest}"
