"""Who sent a message, and whether a mailbox location takes mail from them."""

import re

from exports.common.errors import SettingError

ANYBODY = "*"
LONGEST_HEADER = 2000
LOCAL, DOMAIN = r"[a-z0-9!#$%&'+/=?^_`{|}~.-]+", r"[a-z0-9.-]+"
QUOTE_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|\((?:[^()\\]|\\.)*\)', re.DOTALL)
# A name that has a comma and an address in it would be a list of senders.
ONE_SENDER = re.compile(rf'(?:[^<>"(@]*|[^<>"(,]*)<\s*({LOCAL}@{DOMAIN})\s*>|({LOCAL}@{DOMAIN})')


def parse_senders(text: str) -> frozenset[str]:
    """Reads the setting: addresses, domains as @example.com, or the star."""
    senders = frozenset(re.sub(r"^\*@", "@", each) for each in re.split(r"[\s,;]+", text.lower()) if each)
    for each in sorted(senders - {ANYBODY}):
        if not re.fullmatch(rf"({LOCAL})?@{DOMAIN}", each):
            reason = f"{each!r} is no address. Write them like reports@bank.example or @bank.example, without a name."
            raise SettingError(reason, "senders")
    return senders


def sender_in(from_headers: list[str]) -> str:
    """The one address that a message is from, or nothing if it has none or several. Its display name never counts.

    `email.utils.parseaddr` is of no use here: it finds the first address in `a@bank.example <b@elsewhere.example>`.
    """
    if len(from_headers) != 1 or len(from_headers[0]) > LONGEST_HEADER:
        return ""
    # Some letters of other scripts have a Latin lower case.
    header = from_headers[0].encode("ascii", errors="replace").decode().lower()
    found = ONE_SENDER.fullmatch(QUOTE_OR_COMMENT.sub(" ", header).strip())
    return found[1] or found[2] if found else ""


def is_among(sender: str, senders: frozenset[str]) -> bool:
    return not senders.isdisjoint({ANYBODY, sender, "@" + sender.partition("@")[2]})
