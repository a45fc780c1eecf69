"""Sends one message over SMTP."""

import contextlib
import mimetypes
import re
import smtplib
import socket
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from email import encoders, policy, utils
from email.header import Header
from email.mime.base import MIMEBase
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from exports.common.errors import AutomatorError, InDoubtError, ServerAwayError, UnavailableError

LINE_BREAKS = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]+")
LONGEST_SUBJECT = 500
LONGEST_LINE = 998
IMPLICIT_TLS_PORT = 465
HANGING_UP = 421
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# Nothing in it can be read as a second address, a name, a route or an encoded word.
PLAIN_ADDRESS = re.compile(r"[A-Za-z0-9#$&'*+/=^_`{|}~.-]+@[A-Za-z0-9.-]+")


class RecipientsError(UnavailableError):
    """The server works, and has refused a message's recipients."""


class RecipientsPutOffError(RecipientsError, ServerAwayError):
    """It may take them later."""


@dataclass(frozen=True)
class Mail:
    to: Sequence[str]
    subject: str
    body: str
    # The Message-ID is made of it, so that a message which is sent again is known for the same.
    key: str
    # Each a file name and its content.
    attachments: Sequence[tuple[str, bytes]] = ()
    # Those of `to` who have it from an earlier try. They stay in its header.
    reached: Sequence[str] = ()

    @property
    def message_id(self) -> str:
        return f"<{self.key}@automator>"

    def as_bytes(self) -> bytes:
        """Gives the message as it is sent.

        It uses the older classes: EmailMessage decodes an encoded word in a header, and so a line break within it.
        """
        is_plain = self.body.isascii() and all(len(line) < LONGEST_LINE for line in self.body.splitlines())
        message: MIMEBase = MIMEText(self.body, "plain", "us-ascii" if is_plain else "utf-8")
        if self.attachments:
            message = MIMEMultipart(_subparts=[message, *(_attachment(*each) for each in self.attachments)])
        subject = LINE_BREAKS.sub(" ", self.subject)[:LONGEST_SUBJECT].strip()
        message["Subject"] = subject if _is_literal(subject) else Header(subject, "utf-8")  # type: ignore[assignment]
        message["From"] = utils.formataddr(_sender())
        message["To"] = ", ".join(map(_in_ascii, self.to))
        message["Date"] = utils.formatdate(localtime=True)
        message["Message-ID"] = self.message_id
        message["Auto-Submitted"] = "auto-generated"
        return message.as_bytes(policy=policy.compat32.clone(linesep="\r\n"))


@dataclass(frozen=True)
class Sent:
    """Who has a message, over all its tries, and what the server said of each of the others."""

    reached: list[str]
    refused: dict[str, str] = field(default_factory=dict)
    # Refused for now, as for a full mailbox.
    put_off: dict[str, str] = field(default_factory=dict)


def is_plain_address(text: str) -> bool:
    """Whether text from the rows is exactly one address."""
    try:
        validate_email(text)
        return bool(PLAIN_ADDRESS.fullmatch(_in_ascii(text)))
    except (ValidationError, UnicodeError):
        return False


def refusals(reasons: dict[str, str]) -> str:
    return " ".join(f"The mail server refused {address}: {reason}" for address, reason in reasons.items())


def send_mail(mail: Mail, on_start: Callable[[], None] = lambda: None) -> Sent:
    """Sends a message to each recipient whom the server takes, and raises if that leaves nobody with it.

    `on_start` is called at the last moment at which nothing has been sent.
    """
    if not settings.SMTP_HOST:
        raise AutomatorError("No mail server is set. Set AUTOMATOR_SMTP_HOST on every node, and start it again.")
    content = mail.as_bytes()
    server = f"{settings.SMTP_HOST}:{settings.SMTP_PORT}"
    has_started = False
    with contextlib.ExitStack() as stack:
        try:
            session = _sign_in(stack)
            sent = _address(session, mail)
            if len(sent.reached) > len(mail.reached):
                on_start()
                has_started = True
                _expect_ok(*session.data(content))
        except smtplib.SMTPResponseException as error:
            kind = UnavailableError if error.smtp_code >= 500 else ServerAwayError
            raise kind(f"The mail server {server} refused: {_said(*error.args[:2])}") from None
        except OSError as error:
            reason = str(error.strerror or error).rstrip(".")
            if has_started:
                raise InDoubtError(
                    f"The mail server {server} did not confirm the message ({reason}). "
                    f"Look whether {mail.to[0]} got it."
                ) from None
            kind = UnavailableError if isinstance(error, ssl.SSLCertVerificationError) else ServerAwayError
            raise kind(f"Cannot send mail through {server}: {reason}.") from None
        with contextlib.suppress(OSError):
            session.quit()
    if not sent.reached:
        raise (RecipientsPutOffError if sent.put_off else RecipientsError)(refusals(sent.put_off | sent.refused))
    return sent


def _sign_in(stack: contextlib.ExitStack) -> smtplib.SMTP:
    host, port, security = settings.SMTP_HOST, settings.SMTP_PORT, settings.SMTP_SECURITY
    place = (host, port, socket.gethostname().encode("ascii", "ignore").decode() or "localhost")
    timeout = settings.SEND_TIMEOUT.total_seconds()
    session: smtplib.SMTP
    if security == "tls" or (security == "auto" and port == IMPLICIT_TLS_PORT):
        session = smtplib.SMTP_SSL(*place, timeout=timeout, context=ssl.create_default_context())
    else:
        session = smtplib.SMTP(*place, timeout=timeout)
    stack.callback(session.close)
    session.ehlo_or_helo_if_needed()
    if security != "none" and not isinstance(session, smtplib.SMTP_SSL):
        if session.has_extn("starttls"):
            session.starttls(context=ssl.create_default_context())
            session.ehlo()
        elif security == "starttls" or (settings.SMTP_USER and host not in THIS_MACHINE):
            raise UnavailableError(
                f"The mail server {host}:{port} offers no encryption. To do without, set AUTOMATOR_SMTP_SECURITY=none."
            )
    if settings.SMTP_USER:
        if not (settings.SMTP_USER + settings.SMTP_PASSWORD).isascii():
            raise AutomatorError("AUTOMATOR_SMTP_USER and AUTOMATOR_SMTP_PASSWORD may hold only ASCII characters.")
        session.login(settings.SMTP_USER, settings.SMTP_PASSWORD)
    return session


def _address(session: smtplib.SMTP, mail: Mail) -> Sent:
    """Names the sender, and the recipients who lack the message. Gives how they stand once the server has taken it."""
    _expect_ok(*session.mail(_sender()[1]))
    sent = Sent(list(mail.reached))
    for address in dict.fromkeys(address for address in mail.to if address not in mail.reached):
        code, text = session.rcpt(_in_ascii(address))
        if code >= 400 and code != HANGING_UP:
            (sent.refused if code >= 500 else sent.put_off)[address] = _said(code, text)
        else:
            _expect_ok(code, text)
            sent.reached.append(address)
    return sent


def _expect_ok(code: int, text: bytes) -> None:
    if not 200 <= code < 300:
        raise smtplib.SMTPResponseException(code, text)


def _said(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"


def _sender() -> tuple[str, str]:
    name, address = utils.parseaddr(settings.MAIL_FROM)
    return name, _in_ascii(address)


def _in_ascii(address: str) -> str:
    user, at, domain = address.rpartition("@")
    return user + at + domain.encode("idna").decode()


def _is_literal(text: str) -> bool:
    return text.isascii() and "=?" not in text


def _attachment(name: str, content: bytes) -> MIMEBase:
    kind, packing = mimetypes.guess_type(name)
    is_opaque = not kind or packing or kind.startswith("message/")
    part = MIMEBase(*("application/octet-stream" if is_opaque else str(kind)).split("/"))
    part.set_payload(content)
    encoders.encode_base64(part)
    name = LINE_BREAKS.sub(" ", name)
    part.add_header("Content-Disposition", "attachment", filename=name if _is_literal(name) else ("utf-8", "", name))
    return part
