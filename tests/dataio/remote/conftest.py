import os
import socket

import pytest
from remote_servers import Server, write_certificate


@pytest.fixture(scope="module", autouse=True)
def _loopback_only(tmp_path_factory):
    """No setting of the user's counts, and s3 URLs lead to a closed local port by default."""
    nothing = tmp_path_factory.mktemp("aws") / "nothing"
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "SHARDWAVE_HTTP_TIMEOUT"):
            patch.delenv(name, raising=False)
        patch.setenv("AWS_CONFIG_FILE", str(nothing))
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(nothing))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture
def serve():
    servers = []

    def start(answer, certificate=None):
        servers.append(Server(answer, certificate))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls") / "server.pem", "IP:127.0.0.1")
