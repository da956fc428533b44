import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cassettes.kit import only_clients

SCENARIO = """
    import json, os, ssl, urllib.request
    import mregtest, requests

    URL = os.environ["SERVICE"].replace("http:", "https:") + "/say"

    @mregtest.scenario(cassette="secure")
    def secure():
        trusting = ssl.create_default_context(cafile="service.pem")
        with urllib.request.urlopen(URL, b"one", context=trusting) as response:
            assert json.load(response)["said"] == "one"
        assert requests.post(URL, "two", verify="service.pem").json()["said"] == "two"
"""


def self_signed():
    key, now = ec.derive_private_key(1234, ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=loopback")
    hour = timedelta(hours=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - hour, now + hour)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.public_bytes(pem) + private


def test_https_is_recorded_and_replayed(project, service):
    project.write({"scenarios.py": SCENARIO, "service.pem": self_signed()})
    project.write(only_clients("requests", "urllib3"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(project.root / "service.pem")
    service.socket = context.wrap_socket(service.socket, server_side=True)
    project.run("cassettes", "record", "scenarios.py", expect=0, env=service.env)
    # The replay that follows a recording made no connection of its own.
    assert service.connections == 2
    cassette = (project.root / "replays/cassettes/secure.json").read_text()
    assert cassette.count('"url": "https://127.0.0.1:') == 2
