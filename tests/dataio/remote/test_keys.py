"""Keys that expire, and regions that the store names."""

import json
import re
import sys

import numpy as np
import pytest
from built import package
from remote_data import write_memmap
from remote_servers import KEY_ID, SECRET, Files, s3_error

URL = "s3://data/set"


class Store:
    """Takes only the session token `valid`, and refuses others with `refusal`."""

    def __init__(self, folder):
        self.files = Files(folder)
        self.valid = "first"
        self.refusal = (400, "ExpiredToken")

    def __call__(self, request):
        is_valid = request.headers.get("x-amz-security-token") == self.valid
        return self.files(request) if is_valid else s3_error(*self.refusal)


@pytest.fixture
def values(tmp_path):
    return write_memmap(tmp_path / "data" / "set", rows=800)


@pytest.fixture
def store(serve, tmp_path, monkeypatch):
    store = Store(tmp_path)
    monkeypatch.setenv("AWS_ENDPOINT_URL", serve(store).url)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    return store


def export_keys(monkeypatch, token):
    for name, value in {"ACCESS_KEY_ID": KEY_ID, "SECRET_ACCESS_KEY": SECRET, "SESSION_TOKEN": token}.items():
        monkeypatch.setenv(f"AWS_{name}", value)


def write_keys(tmp_path, token):
    keys = f"aws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}\naws_session_token={token}"
    (tmp_path / "keys").write_text(f"[default]\n{keys}\n")


def issue_by_process(tmp_path, token, **more):
    """The command prints what this last wrote, and counts its runs."""
    answer = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "SessionToken": token}
    (tmp_path / "the answer").write_text(json.dumps(answer | more))
    (tmp_path / "tell.py").write_text(
        "import sys\nopen(sys.argv[1] + ' runs', 'a').write('x')\nprint(open(sys.argv[1]).read())\n"
    )
    command = f'"{sys.executable}" {tmp_path / "tell.py"} "{tmp_path / "the answer"}"'
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {command}\n")


@pytest.mark.parametrize("refusal", [(400, "ExpiredToken"), (403, "InvalidAccessKeyId")])
@pytest.mark.parametrize("issue", [write_keys, issue_by_process])
def test_exported_keys_that_expire_give_way_to_the_profile(
    store, values, tmp_path, monkeypatch, issue, refusal
):
    store.refusal = refusal
    export_keys(monkeypatch, "first")
    dataset = package().Dataset(URL)
    for row, token in [(200, "second"), (500, "third"), (799, "fourth")]:
        store.valid = token
        issue(tmp_path, token)
        np.testing.assert_array_equal(dataset[row]["vae"], values[row])


@pytest.mark.usefixtures("values")
def test_keys_that_lack_a_right_do_not_give_way(shardwave, store, tmp_path, monkeypatch):
    store.refusal = (403, "AccessDenied")
    export_keys(monkeypatch, "other")
    write_keys(tmp_path, "first")
    assert "403 AccessDenied" in shardwave.error("inspect", URL)


def test_a_process_is_run_once_for_each_set_of_keys(store, values, tmp_path):
    issue_by_process(tmp_path, "first", Expiration="2999-01-01T00:00:00+02:00")
    dataset = package().Dataset(URL)
    np.testing.assert_array_equal(package().Dataset(URL)[200]["vae"], values[200])
    store.valid = "second"
    issue_by_process(tmp_path, "second")
    np.testing.assert_array_equal(dataset[799]["vae"], values[799])
    assert (tmp_path / "the answer runs").read_text() == "xx"


def test_keys_past_their_expiration_are_renewed_whatever_the_store_calls_it(store, values, tmp_path):
    store.refusal = (403, "AccessDenied")
    issue_by_process(tmp_path, "first", Expiration="2001-01-01T00:00:00.000Z")
    dataset = package().Dataset(URL)
    store.valid = "second"
    issue_by_process(tmp_path, "second")
    np.testing.assert_array_equal(dataset[799]["vae"], values[799])


@pytest.mark.parametrize(
    ("command", "finding"), [("echo hush >&2; exit 3", "failed"), ("echo hush", "printed no keys")]
)
@pytest.mark.usefixtures("store")
def test_a_failing_process_is_named_without_its_output(shardwave, tmp_path, command, finding):
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {command}\n")
    message = shardwave.error("inspect", URL)
    assert f"credential_process in the AWS profile 'default' {finding}" in message
    assert "hush" not in message


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, "<Code>AuthorizationHeaderMalformed</Code><Region>eu-west-3</Region>"),
        (400, "<Message>the region 'us-east-1' is wrong; expecting 'eu-west-3'</Message>"),
        (400, "<Message>the region is wrong; expecting &#39;eu-west-3&#39;.</Message>"),
        (301, "<Code>PermanentRedirect</Code><Endpoint>data.s3.eu-west-3.amazonaws.com</Endpoint>"),
    ],
)
def test_a_region_named_only_in_the_body_is_followed(
    shardwave, serve, values, tmp_path, monkeypatch, status, body
):
    def answer(request):
        region = re.search(r"/\d{8}/([^/]+)/s3/", request.headers["authorization"])[1]
        return (
            Files(tmp_path)(request)
            if region == "eu-west-3"
            else (status, {}, f"<Error>{body}</Error>".encode())
        )

    export_keys(monkeypatch, "first")
    monkeypatch.setenv("AWS_ENDPOINT_URL", serve(answer).url)
    np.testing.assert_array_equal(shardwave.array(URL, 5, "--column", "vae"), values[5])
