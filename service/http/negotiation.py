"""What a request's Accept and Prefer headers ask for (RFC 9110, section 12; RFC 7240)."""

import re
from collections.abc import Sequence

from fastapi import Request

from estimators.errors import InvalidRequest
from service.errors import NotAcceptable

HTML = "text/html"
_QUALITY = re.compile(r";q=([01]?(?:\.[0-9]*)?)(?:;|$)")


def header_list(request: Request, name: str) -> str:
    """A header that is a list may come on several lines."""
    return ",".join(request.headers.getlist(name))


def preferred(accept: str, offered: Sequence[str]) -> str:
    """The offered type that the Accept header ranks highest. The most specific range that matches gives its rank.

    Some clients ask for HTML by habit, and they add a wildcard. So HTML is offered only where there is none.
    """
    if accept in ("", "*/*"):
        return offered[0]
    ranges = [_range(entry) for entry in accept.lower().replace(" ", "").replace("\t", "").split(",") if entry]
    if not ranges:
        return offered[0]
    if any(name.endswith("/*") and quality > 0 for name, quality in ranges):
        offered = [kind for kind in offered if kind != HTML]

    def rank(kind: str) -> tuple[float, int, int]:
        forms = ["*/*", kind.partition("/")[0] + "/*", kind]
        matches = [
            (forms.index(name), -place, quality) for place, (name, quality) in enumerate(ranges) if name in forms
        ]
        specificity, earliness, quality = max(matches, default=(0, 0, 0.0))
        return quality, specificity, earliness

    best = max(offered, key=rank)
    if rank(best)[0] == 0:
        raise NotAcceptable(f"The Accept header names no type that this path has. Accept one of {', '.join(offered)}.")
    return best


def _range(entry: str) -> tuple[str, float]:
    name, quality = entry.partition(";")[0], _QUALITY.search(entry)
    # Java's HttpURLConnection sends a bare star.
    return "*/*" if name == "*" else name, float(quality[1]) if quality and quality[1].strip(".") else 1.0


def idempotency_key(request: Request) -> str | None:
    key = request.headers.get("idempotency-key")
    if key == "":
        raise InvalidRequest(
            "The Idempotency-Key is empty. Give one, or leave the header out.", field="idempotency-key"
        )
    return key
