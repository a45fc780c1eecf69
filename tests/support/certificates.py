"""Certificates for the tests' own servers."""

import trustme

# An FTP relay stands on the second.
HOSTS = ("127.0.0.1", "127.0.0.2")


def issue(folder, hosts=HOSTS, **validity):
    """Writes a new authority as ca.pem, and the key and certificate that it gives a server as server.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert(*hosts, **validity).private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
