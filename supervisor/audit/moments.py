"""Times as people type them."""

import re
from datetime import datetime, time, timedelta

from policies.errors import UsageError

_UNITS = {
    name: seconds
    for names, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "w week weeks": 604_800,
    }.items()
    for name in names.split()
}
_AMOUNT = r"(\d+(?:\.\d+)?) ?([a-z]+) ?"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_AND_CLOCK = r"(?:(\d{4}-\d\d-\d\d|[a-z]+) ?)?(?:(\d\d?)(?::(\d\d)(?::(\d\d))?)? ?([ap]m)?)?"


def parse_moment(text: str, now: datetime, *, day_end: bool = False) -> datetime:
    """Local time unless `text` gives a zone. A day alone is its start, or with `day_end` its end."""
    words = " ".join(text.lower().split())
    try:
        moment = _ago(words, now) or _on_a_day(words, now.astimezone(), day_end)
        return (moment or datetime.fromisoformat(words.upper().replace(" UTC", "Z"))).astimezone()
    except (ValueError, LookupError, OverflowError):
        examples = "90m, 2h, '3 days ago', yesterday, monday, 14:30, 2026-03-01 or 2026-03-01T14:30Z"
        raise UsageError(f"cannot read the time {text!r}; write it like {examples}") from None


def _ago(words: str, now: datetime) -> datetime | None:
    if words == "now":
        return now
    amounts = words.removeprefix("-").removesuffix(" ago")
    if not re.fullmatch(f"(?:{_AMOUNT})+", amounts) or amounts.endswith(("am", "pm")) or re.match(r"\d{8}t", amounts):
        return None
    return now - timedelta(seconds=sum(float(number) * _UNITS[unit] for number, unit in re.findall(_AMOUNT, amounts)))


def _on_a_day(words: str, now: datetime, day_end: bool) -> datetime | None:
    if not words or not (match := re.fullmatch(_DAY_AND_CLOCK, words)):
        return None
    name, hour, minute, second, half = match.groups()
    days_back = {"today": 0, "yesterday": 1}
    for number, weekday in enumerate(_WEEKDAYS):
        days_back[weekday] = days_back[weekday[:3]] = (now.weekday() - number) % 7
    if name and name[0].isdigit():
        day = datetime.fromisoformat(name).date()
    else:
        day = now.date() - timedelta(days=days_back[name or "today"])
    if not hour:
        return datetime.combine(day + timedelta(days=day_end), time())
    if not (minute or half) or (half and not 1 <= int(hour) <= 12):
        raise ValueError(words)  # a bare number could be an hour or an amount
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return datetime.combine(day, time(hours, int(minute or 0), int(second or 0)))
