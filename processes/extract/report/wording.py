"""The words by which reports mark their pages, dates, groups and balances."""

import re
from collections.abc import Sequence

from processes.extract.total_labels import CARRIED, any_label_of

MONTH = (
    r"(?i:jan(?:uary?|vier)?|feb(?:ruary?)?|f[eé]v(?:rier)?|mar(?:ch|s|z)?|m[aä]rz?|mrz|apr(?:il)?|avr(?:il)?|ma[iy]|"
    r"jun[ei]?|juin|jul[iy]?|juil(?:let)?|aug(?:ust)?|ao[uû]t?|sep(?:t|tember|tembre)?|o[ck]t(?:ober|obre)?|"
    r"nov(?:ember|embre)?|d[eé][cz](?:ember|embre)?)"
)
WEEKDAY = r"(?i:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|[AP]M)"
# A word that will be another in the next file.
CHANGING = re.compile(rf".*\d.*|\W*(?:{MONTH}|{WEEKDAY})\W*")
PAGE = re.compile(
    r"\b(?P<word>page|pg|seite|blatt|p[aá]gina|pag|folio|sheet|blad|sida|side|strona)\b"
    r"[.:]? *(?:(?:no|nr|number)\b[.:]* *)?[:#]? *\d++(?: *(?:of|von|de|di|van|sur|/) *\d++)?"
    # Ann Page may stand before a date or an amount.
    r"(?![-/.,:]\w)",
    re.IGNORECASE,
)
# A page's number with no word before it.
BARE_PAGE = (
    r"(?:(?<=\s\s\s)|^\s{0,2})(?:- ?)?\d{1,4}(?: ?-| ?/ ?\d{1,3}| of \d+)?$|(?:(?<=\s[Pp]\.)|(?<=\s\sP )) *\d{1,4}$"
)
TIME = re.compile(r"\b\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?\b", re.IGNORECASE)
GOES_ON = r"continued|cont(?:inuation|'?d|\.)|cont\b|fortsetzung|forts\.|suite|vervolg|continuaci[oó]n|segue"
# What a heading may have behind its value: a word that it is repeated on a new page, or a row of stars or dashes.
HEADING_TRIM = re.compile(
    rf"[(\[] ?(?:{GOES_ON})[^()\[\]]{{0,30}}[)\]]|(?:[-*.,]+ ?|(?<=\s))(?:continued|cont'd)\W{{0,9}}$"
    r"|(?<=\s)[-*=]{2,200}\s{0,200}$",
    re.IGNORECASE,
)
CONTINUED = re.compile(rf"\b(?:{GOES_ON})", re.IGNORECASE)
THE_END = re.compile(r"\W*(?:end of (?:report|list|listing|file|data)|ende der liste|fin de liste)\W*", re.IGNORECASE)
TOTAL_WORD = re.compile(r"\b(?:sub-?)?totals?\b", re.IGNORECASE)
OPENING = re.compile(
    rf"\b(?:(?:opening|beginning|begin|starting|previous|prior|old) bal(?:ance)?|{CARRIED}|"
    r"(?:anfangs|er[oö]ffnungs)(?:saldo|bestand)|saldovortrag|alter (?:saldo|kontostand)|beginsaldo|"
    r"ing[aå]ende (?:balans|saldo)|"
    r"(?:solde|saldo) (?:initial|inicial|iniziale|anterior|pr[eé]c[eé]dent)|ancien solde)\b",
    re.IGNORECASE,
)
CLOSING = re.compile(
    r"\b(?:(?:closing|ending|end|final|new) bal(?:ance)?|(?:end|schluss)(?:saldo|bestand)|neuer (?:saldo|kontostand)|"
    r"eindsaldo|utg[aå]ende (?:balans|saldo)|(?:solde|saldo) finale?|nouveau solde)\b",
    re.IGNORECASE,
)
BALANCE_WORD = re.compile(r"\b(?:bal|balan[cs]e?|sald[oi]|solde|kontostand|bestand)\b", re.IGNORECASE)
# What rows are commonly grouped by. A sample with one group shows no other sign that such a line is a heading.
GROUP_WORD = re.compile(
    r"(?:account|acct|a/c|branch|customer|cust|client|vendor|supplier|creditor|debtor|region|department|dept|division|"
    r"cost|centre|center|employee|store|warehouse|location|site|project|job|fund|salesperson|rep|category|group|"
    r"cardholder|officer|agent|buyer|property|whse|plant|territory|district|office|manager|salesman|provider|currency|"
    r"konto|kunde|lieferant|kostenstelle|abteilung|filiale|compte|fournisseur|cuenta|cliente|conto)\W*",
    re.IGNORECASE,
)
# What columns of text are commonly called, besides those. Where no row has a figure, nothing else marks their names.
COLUMN_WORD = re.compile(
    r"(?:(?:\w+[ _]?)?name|description|title|address|street|town|city|county|state|country|company|firm|contact|"
    r"e-?mail|status|type|role|team|item|product|owner|code|ref|id|date|qty|amount|notes?|remarks?|"
    r"ort|stadt|land|firma|nom|ville|pays|nombre|ciudad)\W*",
    re.IGNORECASE,
)
AMOUNT_NAME = re.compile(
    r"(?:credits?|debits?|cr|dr|(?:paid|money) (?:in|out)|deposits?|withdrawals?|payments?|receipts?|charges?|"
    r"soll|haben|d[eé]bit|cr[eé]dit|debe|haber|dare|avere|debet|kredit|current|older|future)(?: amount)?"
    r"|(?:over |> ?)?\d+(?: ?- ?\d+|\+)?(?: days)?",
    re.IGNORECASE,
)
# Codes that are printed in groups: an IBAN, a card's number, a number plate, a British postcode and a phone number.
SPACED_CODE = re.compile(
    r"(?<!\S)(?:[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?|(?:[\dX*]{4} ){3}\d{4}"
    r"|[A-Z]{1,2}\d{1,3} [A-Z]{3}|[A-Z]{1,3}-[A-Z]{1,2} \d{1,4}|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}"
    r"|0\d{2,4} \d{3,4} ?\d{3,4})(?!\S)"
)


def trimmed_heading(line: str) -> str:
    """Blank out what is no part of a heading's values, and leave the rest in its place."""
    return HEADING_TRIM.sub(lambda found: " " * len(found[0]), line)


def is_within_code(lines: Sequence[str], place: int) -> bool:
    """Whether most of the lines have a code such as an IBAN across this position."""
    tried = lines[:100]
    across = sum(any(each.start() < place < each.end() for each in SPACED_CODE.finditer(line)) for line in tried)
    return across * 2 > len(tried)


def without_page(line: str) -> str:
    """Give what stays the same of a line from page to page."""
    text = TIME.sub("", PAGE.sub(r"\g<word>", line))
    return " ".join(re.sub(BARE_PAGE, "0", text.rstrip()).split())


def are_column_names(texts: Sequence[str]) -> bool:
    """Whether there are several texts, and each is what a column is commonly called. A value may be such a word too."""
    return len(texts) > 1 and all(COLUMN_WORD.fullmatch(text) or GROUP_WORD.fullmatch(text) for text in texts)


def is_total_label(text: str) -> bool:
    label = any_label_of(text)
    return bool((label and not label.may_be_name) or TOTAL_WORD.search(text) or CLOSING.search(text))
