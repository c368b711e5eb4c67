"""A private certificate authority for one broker and its clients.

Nothing here expires. A device without a battery boots with its clock in the past, and a revocation
list that ran out would lock every client out, so each certificate and list holds for all time
(RFC 5280, 4.1.2.5). A certificate ends only by being revoked.
"""

import ipaddress
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fusion_core.errors import InputError, quote

Key = ec.EllipticCurvePrivateKey

_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
_END = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


def new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def new_serial() -> int:
    return 2**63 | int.from_bytes(os.urandom(8))


def key_pem(key: Key) -> bytes:
    form = serialization.PrivateFormat.PKCS8
    return key.private_bytes(Encoding.PEM, form, serialization.NoEncryption())


def read_key(pem: bytes) -> Key:
    with suppress(ValueError, TypeError):
        if isinstance(key := serialization.load_pem_private_key(pem, None), Key):
            return key
    raise InputError("this is not the key that fleetfuse wrote; restore it from a backup")


def read_host(text: str) -> str:
    """A name or an address, spelled as a certificate holds it."""
    host = text.strip().removeprefix("[").removesuffix("]").removesuffix(".")
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        if not address.is_unspecified and "%" not in host:
            return str(address)
    with suppress(UnicodeError):
        name = host.encode("idna").decode().lower()
        if re.fullmatch(r"([\w-]+\.)*(?!\d+$)[\w-]+", name) and len(name) <= 253:
            return name
    raise InputError(
        f"the host cannot be {quote(text)}; give the name or IP address at which devices reach "
        "the broker, with no scheme or port"
    )


def statement(pem: bytes) -> bytes | None:
    """What a certificate or a revocation list says. Its signature differs at each signing."""
    with suppress(ValueError):
        return x509.load_pem_x509_certificate(pem).tbs_certificate_bytes
    with suppress(ValueError):
        return x509.load_pem_x509_crl(pem).tbs_certlist_bytes
    return None


@dataclass(frozen=True)
class Authority:
    key: Key
    certificate: x509.Certificate

    @classmethod
    def create(cls) -> Self:
        key, serial = new_key(), new_serial()
        name = _name(f"fleetfuse authority {serial:x}")
        builder = _builder(name, name, key, serial, signs=True)
        return cls(key, builder.sign(key, hashes.SHA256()))

    @classmethod
    def read(cls, key: bytes, certificate: bytes) -> Self:
        with suppress(ValueError):
            authority = cls(read_key(key), x509.load_pem_x509_certificate(certificate))
            if authority.key.public_key() == authority.certificate.public_key():
                return authority
        raise InputError("the certificate is not that of the key; restore both from a backup")

    @cached_property
    def pem(self) -> bytes:
        return self.certificate.public_bytes(Encoding.PEM)

    def certify_client(self, key: Key, user: str, serial: int) -> bytes:
        """It cannot serve as a broker's. `user` is its common name, of at most 64 characters."""
        return self._sign(self._leaf(key, user, serial, ExtendedKeyUsageOID.CLIENT_AUTH))

    def certify_broker(self, key: Key, hosts: Iterable[str]) -> bytes:
        """It cannot serve as a client's. The same key and hosts give the same serial."""
        names = x509.SubjectAlternativeName(map(_alternative_name, hosts))
        digest = hashes.Hash(hashes.SHA256())
        digest.update(names.public_bytes() + _key_id(key).digest)
        serial = int.from_bytes(digest.finalize()[:16])
        builder = self._leaf(key, "fleetfuse broker", serial, ExtendedKeyUsageOID.SERVER_AUTH)
        return self._sign(builder.add_extension(names, critical=False))

    def revocation_list(self, serials: Collection[int]) -> bytes:
        entries = [x509.RevokedCertificateBuilder(serial, _BEGINNING).build() for serial in serials]
        builder = x509.CertificateRevocationListBuilder(
            self.certificate.subject, _BEGINNING, _END, revoked_certificates=entries
        )
        return self._sign(
            builder.add_extension(self._identifier, critical=False).add_extension(
                x509.CRLNumber(len(serials) + 1), critical=False
            )
        )

    @cached_property
    def _identifier(self) -> x509.AuthorityKeyIdentifier:
        return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(_key_id(self.key))

    def _leaf(
        self, key: Key, name: str, serial: int, purpose: x509.ObjectIdentifier
    ) -> x509.CertificateBuilder:
        return (
            _builder(_name(name), self.certificate.subject, key, serial, signs=False)
            .add_extension(self._identifier, critical=False)
            .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
        )

    def _sign(
        self, builder: x509.CertificateBuilder | x509.CertificateRevocationListBuilder
    ) -> bytes:
        return builder.sign(self.key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: Key, serial: int, *, signs: bool
) -> x509.CertificateBuilder:
    """With the extensions that strict verification, the default since Python 3.13, asks for."""
    usage = x509.KeyUsage(
        digital_signature=not signs,
        key_cert_sign=signs,
        crl_sign=signs,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), serial, _BEGINNING, _END)
        .add_extension(x509.BasicConstraints(signs, 0 if signs else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(_key_id(key), critical=False)
    )


def _key_id(key: Key) -> x509.SubjectKeyIdentifier:
    return x509.SubjectKeyIdentifier.from_public_key(key.public_key())


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
