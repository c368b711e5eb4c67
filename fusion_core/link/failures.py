"""Why a broker is out of reach, in words that say what to check."""

import re
import ssl
import time

from fusion_core.address import Address
from fusion_core.errors import RunError

_NOT_YET_VALID, _EXPIRED = 9, 10  # OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID and _HAS_EXPIRED


class LinkError(RunError):
    """There is no connection, and another try may bring one."""


class RejectedError(LinkError):
    """The broker is there but will not have us, so there is no hurry to try again."""


class LoginError(RejectedError):
    """The broker knows no such user or password."""


def unreachable(address: Address, error: OSError) -> LinkError:
    reason = str(error.strerror or error)
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = f"certificate verify failed: {error.verify_message.rstrip('.')}"
        if error.verify_code in (_NOT_YET_VALID, _EXPIRED):
            today = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
            reason += f"; this machine's clock says {today}, so check that first"
        else:
            reason += "; check the URL's host, and the authority in --ca or --credentials"
    elif isinstance(error, ssl.SSLError | ConnectionResetError) and address.tls:
        reason = f"TLS failed ({_plain(reason)}); check that this port speaks TLS"
    return LinkError(f"cannot connect to the broker at {address}: {reason}")


def turned_away(address: Address, complaint: str) -> LinkError:
    """Under TLS 1.3, a broker rejects a client's certificate only after the handshake."""
    mend = "check whether the port wants mqtts://"
    if address.tls:
        mend = "check that it accepts this client's certificate"
    cause = f" ({_plain(complaint)})" if complaint else ""
    kind = RejectedError if "alert" in complaint else LinkError
    return kind(f"the broker at {address} hung up before the login{cause}; {mend}")


def _plain(complaint: str) -> str:
    """Without the codes and source lines that surround the words."""
    return re.sub(r"^.*\] | \(_ssl\.c:\d+\)", "", complaint)
