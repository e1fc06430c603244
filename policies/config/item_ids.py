"""The ids that language items get from their text. Two different rules never end up as one."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from policies.config.layers import Document


def automatic_id(item: Document, own: Iterable[Document], others: Iterable[Document] = ()) -> str:
    """The plain id, unless another rule has it. `own` is the list that the item joins, and `others` the rest."""
    plain, distinct = _plain_id(item), distinct_id(item)
    own = list(own)
    for each in own:
        if each.get("id") in (plain, distinct) and _wording(each) == _wording(item):
            return str(each["id"])
    taken = any(each.get("id") == plain and _wording(each) != _wording(item) for each in (*own, *others))
    return distinct if taken else plain


def distinct_id(item: Document) -> str:
    digest = hashlib.sha256(_wording(item).encode(errors="surrogatepass")).hexdigest()
    return f"{_plain_id(item)}-{digest[:8]}"


def share_id_by_chance(first: Document, second: Document) -> bool:
    """Whether two different rules each got this id from their text, as in files that were written apart."""
    return first["id"] == _plain_id(first) == second["id"] == _plain_id(second) and _wording(first) != _wording(second)


def items_in(document: Document, language: str | None = None) -> Iterator[Document]:
    """The items of one language, or of all."""
    for name, section in (document.get("languages") or {}).items():
        if isinstance(section, dict) and language in (None, name):
            yield from section.get("items") or ()


def _text(item: Document) -> str:
    return str(item.get("text") or item.get("doc") or "")


def _plain_id(item: Document) -> str:
    return re.sub(r"[\W_]+", "-", _text(item).lower()).strip("-")[:60].rstrip("-") or "item"


def _wording(item: Document) -> str:
    """The text to compare rules by, which ignores spacing, a first capital and a full stop."""
    text = re.sub(r"(?<=\w)\.$", "", " ".join(_text(item).split()))
    return text[:1].lower() + text[1:]
