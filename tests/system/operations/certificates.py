"""A certificate authority of the tests' own."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

# The resolver reads this as 127.0.0.1. Sureloop takes it for the name of another machine.
AS_IF_REMOTE = "127.1"


@dataclass(frozen=True)
class Tls:
    """PEM files: an authority, and a server's certificate from it with its PKCS #8 key."""

    authority: Path
    certificate: Path
    key: Path

    def trust(self):
        return ssl.create_default_context(cafile=self.authority)


class Authority:
    def __init__(self, folder):
        self.folder, self.name = folder, f"Authority {folder.name}"
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = folder / "ca.pem"
        signing = x509.KeyUsage(*[False] * 5, True, True, False, False)
        self._write(self.file, self.name, self._key, x509.BasicConstraints(True, None), signing)

    def issue(self, name):
        """Good for 127.0.0.1, and not for `localhost`."""
        key = ec.generate_private_key(ec.SECP256R1())
        tls = Tls(self.file, self.folder / f"{name}.crt", self.folder / f"{name}.key")
        tls.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        addresses = x509.SubjectAlternativeName(
            [x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName(AS_IF_REMOTE)]
        )
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        self._write(tls.certificate, name, key, addresses, issuer)
        return tls

    def _write(self, path, name, key, *extensions):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={common}") for common in (name, self.name))
        now, day = datetime.now(UTC), timedelta(days=1)
        draft = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in (*extensions, x509.SubjectKeyIdentifier.from_public_key(key.public_key())):
            draft = draft.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        path.write_bytes(draft.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM))


@asynccontextmanager
async def https_before(port, tls):
    """Ends TLS in front of a service, as an ingress or a mesh does. Gives its URL."""

    async def copy(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.certificate, tls.key)
    async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context) as server:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
