"""The object store of the rows: SeaweedFS behind two proxies, and what it holds for shardwave."""

import signal
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from common import shardwave

from .data import Data
from .proxy import Proxy
from .results import Options
from .seaweed import KEY_ID, SECRET, Seaweed
from .work import Bucket, Work

DELAY_MS = 30
LINK_BYTES_PER_SECOND = 50e6
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": KEY_ID,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ALLOW_HTTP": "true",
    "no_proxy": "127.0.0.1",
}
"""With these and an endpoint, no client looks elsewhere for keys."""


class Store:
    def __init__(self, options: Options) -> None:
        with ExitStack() as stack:
            self.server = stack.enter_context(closing(Seaweed(options.data / "store")))
            self.distant, self.limited = (
                stack.enter_context(closing(Proxy(self.server.port, options.scratch / name, DELAY_MS, rate)))
                for name, rate in [("distant.counters", 0), ("limited.counters", LINK_BYTES_PER_SECOND)]
            )
            self.close = stack.pop_all().close

    def located(self, work: Work, name: str, objects: dict[str, int]) -> Work:
        return replace(work, bucket=Bucket(name, objects, self.distant.endpoint, self.distant.counters))

    def ours(self, work: Work) -> Work:
        """The work on its source as `prepare` packs it, in the store."""
        name = work.source.stem
        objects = self.server.bucket(name, lambda folder: shardwave("prepare", work.source, folder / "data"))
        return self.located(work, name, objects)

    def over_limited_link(self, work: Work) -> Work:
        assert work.bucket
        link = self.limited
        return replace(work, bucket=work.bucket._replace(endpoint=link.endpoint, counters=link.counters))


def serve(options: Options) -> None:
    """Until it is interrupted."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    data = Data(options)
    with closing(Store(options)) as store, suppress(KeyboardInterrupt):
        for work in map(store.ours, (data.speech_clips(), data.many_songs(), data.few_songs())):
            print(f"# {work.url} has {work.rows:,} rows")
        print("export", *(f"{name}={value}" for name, value in ENVIRONMENT.items()))
        print(f"export AWS_ENDPOINT_URL={store.distant.endpoint}")
        print(f"# At {LINK_BYTES_PER_SECOND / 1e6:g} MB/s: AWS_ENDPOINT_URL={store.limited.endpoint}")
        for proxy in (store.distant, store.limited):
            print(f"# Requests, bytes and connections of {proxy.endpoint}: od -An -td8 -w24 {proxy.counters}")
        sys.stdout.flush()
        signal.pause()
