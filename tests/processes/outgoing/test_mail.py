import contextlib
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from exports.common.errors import ServerAwayError, UnavailableError
from processes.outgoing import mail
from processes.outgoing.mail import Mail, Sent, send_mail
from tests.support.receivers import LOOPBACK, MailServer, attachments_of, text_of

MAIL = Mail(
    ["a@example.com", "b@example.com"], "Grüße " * 30 + "!", ".\nZwölf €\n" + "x" * 2000, "key", [("ü.csv", b"\0\n")]
)


@pytest.fixture
def certificate(tmp_path):
    """A file with a key and its own certificate, for the loopback address."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=mail")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(LOOPBACK))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "mail.pem").write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return tmp_path / "mail.pem"


def test_any_text_arrives_as_it_was(smtp):
    send_mail(MAIL)

    [message] = smtp.messages
    assert (message["Subject"], text_of(message)) == (MAIL.subject, MAIL.body)
    assert attachments_of(message) == {"ü.csv": b"\0\n"}


def test_a_refused_recipient_holds_the_message_back_from_nobody_else(smtp):
    a, b = MAIL.to
    smtp.refusals = {a: "550 Unknown", b: "452 Full"}
    with pytest.raises(ServerAwayError, match="452 Full"):
        send_mail(MAIL)
    smtp.refusals = dict.fromkeys(MAIL.to, "550 Unknown")
    with pytest.raises(UnavailableError, match="550 Unknown"):
        send_mail(MAIL)
    smtp.refusals = {b: "421 Closing"}
    with pytest.raises(ServerAwayError, match="421 Closing"):
        send_mail(MAIL)

    smtp.refusals = {b: "452 Full"}
    assert send_mail(MAIL) == Sent([a], put_off={b: "452 Full"})
    smtp.refusals = {b: "550 Unknown"}
    assert send_mail(replace(MAIL, reached=[a])) == Sent([a], refused={b: "550 Unknown"})
    assert [envelope.rcpt_tos for envelope in smtp.envelopes] == [[a]]


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("security", ["auto", "tls"])
def test_the_password_goes_only_to_a_server_whose_certificate_is_trusted(settings, certificate, monkeypatch, security):
    context, passwords = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(certificate)

    def authenticate(server, session, envelope, mechanism, login):
        passwords.append(login.password)
        return AuthResult(success=True)

    options = {"tls_context": context} if security == "auto" else {"ssl": context, "auth_require_tls": False}
    with contextlib.closing(MailServer(authenticator=authenticate, **options)) as server:
        settings.SMTP_HOST, settings.SMTP_PORT, settings.SMTP_SECURITY = LOOPBACK, server.port, security
        settings.SMTP_USER, settings.SMTP_PASSWORD = "automator", "hush"
        with pytest.raises(UnavailableError, match="certificate verify failed"):
            send_mail(MAIL)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        send_mail(MAIL)

    assert (passwords, len(server.messages)) == ([b"hush"], 1)


def test_a_password_does_not_leave_the_machine_unencrypted(smtp, settings, monkeypatch):
    monkeypatch.setattr(mail, "THIS_MACHINE", ())
    settings.SMTP_USER, settings.SMTP_PASSWORD = "automator", "hush"

    with pytest.raises(UnavailableError, match="offers no encryption"):
        send_mail(MAIL)
