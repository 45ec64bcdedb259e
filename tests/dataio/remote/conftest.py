import os
import socket

import pytest
from remote_hub import Hub
from remote_servers import KEY_ID, SECRET, WEED, Seaweed, Server, write_certificate


@pytest.fixture(scope="module", autouse=True)
def _loopback_only(tmp_path_factory):
    """No setting of the user's counts, and s3 and hf URLs lead to a closed local port by default."""
    nothing = tmp_path_factory.mktemp("aws") / "nothing"
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in list(os.environ):
            if name.startswith(("AWS_", "HF_", "HUGGING")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "SHARDWAVE_HTTP_TIMEOUT"):
            patch.delenv(name, raising=False)
        patch.setenv("AWS_CONFIG_FILE", str(nothing))
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(nothing))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("HF_ENDPOINT", os.environ["AWS_ENDPOINT_URL"])
        patch.setenv("HF_HOME", str(nothing))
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
def seaweed(tmp_path_factory):
    if not WEED.exists():
        pytest.skip("SeaweedFS is not installed; scripts/setup --tests fetches it if there is a conda")
    server = Seaweed(tmp_path_factory.mktemp("seaweed"))
    try:
        server.connect()
        assert server.listening_hosts() == {"0100007F"}  # 127.0.0.1, as /proc writes it.
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="module")
def store(request, _loopback_only):
    # As an argument it would start before the user's settings are out of the way.
    server = request.getfixturevalue("seaweed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", server.url)
        patch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        yield server


@pytest.fixture
def hub(serve, tmp_path, monkeypatch):
    hub = Hub(serve)
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "index"))
    return hub


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls") / "server.pem", "IP:127.0.0.1")
