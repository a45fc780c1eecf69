"""How the certificate of an FTPS or a mail server is checked. No setting turns the check off."""

import ssl
from pathlib import Path

from exports.common.errors import UnavailableError
from exports.locations.contract import Address

CA_FILE = {
    "ca_file": "The path of a PEM file with the authority that issued the server's certificate, if not a public one."
}


def tls_context(address: Address) -> ssl.SSLContext:
    """Trusts the certificates in the location's `ca_file` alone or, if it has none, those of the system."""
    ca_file = address.setting("ca_file").strip()
    try:
        context = ssl.create_default_context(cafile=Path(ca_file).expanduser() if ca_file else None)
    except (OSError, RuntimeError, ValueError) as error:
        is_unfit = isinstance(error, ssl.SSLError)
        reason = "it holds no certificate in PEM form" if is_unfit else getattr(error, "strerror", error)
        raise UnavailableError(f"Cannot use the CA file {ca_file} (location {address.name!r}): {reason}.") from None
    # The file may hold the server's own certificate, without that of its issuer.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # Otherwise a connection that is cut would look like the end of a listing.
    context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    return context


def distrust(error: ssl.SSLCertVerificationError) -> str:
    """Why a certificate was refused, and what to do."""
    return (
        f"its certificate is not trusted ({error.verify_message.rstrip('.')}). It must be in date and name this host. "
        "If the server's owner issued it, ask for their authority's certificate and give that as the CA file"
    )
