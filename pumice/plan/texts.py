"""The type of a message's word that chooses a text, as a member of an enum chooses its name."""

import json

CHOICE = "one of "


def choice_type(texts: dict[int, str]) -> str:
    return CHOICE + json.dumps(texts)


def chosen_text(type: str, word: int) -> str:
    return json.loads(type.removeprefix(CHOICE)).get(str(word), "?")
