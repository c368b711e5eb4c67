"""The certificates, judged by OpenSSL: through Python's `ssl`, and through its own command."""

import ssl
import subprocess
from contextlib import suppress

import pytest

from broker.certificates import Authority, key_pem, new_key, read_host
from fusion_core.errors import InputError
from tests.support.needs import program

HOSTS = ["hub.local", "192.168.1.10", "fd00::1", "xn--bcher-kva.example"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("certificates"), Authority.create()
    (folder / "ca").write_bytes(authority.pem)
    (folder / "crl").write_bytes(authority.revocation_list([2]))
    for name, certify in {
        "broker": lambda key: authority.certify_broker(key, HOSTS),
        "client": lambda key: authority.certify_client(key, "hub.local", 1),
        "revoked": lambda key: authority.certify_client(key, "revoked", 2),
    }.items():
        key = new_key()
        (folder / name).write_bytes(certify(key) + key_pem(key))
    return folder


def shake_hands(folder, *, server="broker", client="client", host="hub.local"):
    ends, one, other = [], ssl.MemoryBIO(), ssl.MemoryBIO()
    for protocol, own, options in [
        (ssl.PROTOCOL_TLS_CLIENT, client, (one, other, False, host)),
        (ssl.PROTOCOL_TLS_SERVER, server, (other, one, True)),
    ]:
        context = ssl.SSLContext(protocol)
        context.verify_mode, context.verify_flags = ssl.CERT_REQUIRED, ssl.VERIFY_X509_STRICT
        context.load_verify_locations(folder / "ca")
        context.load_cert_chain(folder / own)
        ends.append(context.wrap_bio(*options))
    for end in ends * 3:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return ends[1].getpeercert()["subject"]


@pytest.mark.parametrize("host", HOSTS)
def test_both_ends_pass_strict_verification(folder, host):
    assert shake_hands(folder, host=host) == ((("commonName", "hub.local"),),)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"server": "client"}, "certificate purpose"),  # though its name is that of the host
        ({"client": "broker"}, "certificate purpose"),
        ({"host": "other.local"}, "Hostname mismatch"),
    ],
)
def test_a_certificate_serves_in_no_other_place(folder, change, reason):
    with pytest.raises(ssl.SSLCertVerificationError, match=reason):
        shake_hands(folder, **change)


@pytest.mark.parametrize("year", [1970, 2020, 2100, 5000])
def test_certificates_and_revocations_hold_whatever_the_clock_says(folder, year):
    command = [program("openssl"), "verify", "-x509_strict", "-crl_check", "-CAfile", "ca"]
    command += ["-CRLfile", "crl", "-attime", str(1 + (year - 1970) * 31_556_952)]
    done = subprocess.run(
        [*command, "broker", "client", "revoked"], cwd=folder, capture_output=True, text=True
    )
    assert done.stdout.splitlines()[:2] == ["broker: OK", "client: OK"]
    assert "certificate revoked" in done.stderr


def test_hosts_are_read_as_people_type_them():
    typed = [" Hub.Local. ", "192.168.1.10", "[FD00:0::1]", "bücher.example"]
    assert [read_host(host) for host in typed] == HOSTS


@pytest.mark.parametrize(
    "host",
    ["", "mqtts://hub", "hub:8883", "*.local", "0.0.0.0", "192.168.1.300", "a b", "a\nb", "a,b"],
)
def test_what_no_device_could_reach_is_no_host(host):
    with pytest.raises(InputError, match="the host cannot be"):
        read_host(host)
