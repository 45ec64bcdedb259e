"""Where a model's files are: in a folder, or on the Hugging Face hub at one commit."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from .refusal import Refusal

HUB_NAME = re.compile(r"hf://(?P<repo>[^/@]+(?:/[^/@]+)?)(?:@(?P<revision>[^/]+))?(?:/(?P<path>.*))?", re.I)


@dataclass
class Location:
    # Empty for a local path.
    repo: str
    revision: str | None
    path: PurePosixPath

    @staticmethod
    def of(name: str) -> "Location":
        if not name.lower().startswith("hf://"):
            # A file may be a link, as in the hub's cache, whose neighbours lie beside the link.
            path = Path(name)
            whole = path.parent.resolve() / path.name if path.is_file() else path.resolve()
            return Location("", None, PurePosixPath(whole))
        parts = HUB_NAME.fullmatch(name)
        if parts is None:
            raise Refusal("names no model", "write it like hf://OWNER/NAME, or hf://OWNER/NAME@REVISION")
        return Location(parts["repo"], parts["revision"], PurePosixPath(parts["path"] or ""))

    def __str__(self) -> str:
        if not self.repo:
            return str(self.path)
        return f"hf://{self.repo}@{self.revision}" + (f"/{self.path}" if self.path.parts else "")

    def at(self, path: PurePosixPath) -> "Location":
        return replace(self, path=path)

    def fetch(self, path: PurePosixPath) -> Path | None:
        """The first file that comes from the hub fixes the commit of all others."""
        if not self.repo:
            return Path(path) if Path(path).is_file() else None
        import huggingface_hub
        from huggingface_hub import errors

        try:
            file = Path(huggingface_hub.hf_hub_download(self.repo, str(path), revision=self.revision))
        except errors.LocalEntryNotFoundError as error:
            known = huggingface_hub.try_to_load_from_cache(self.repo, str(path), revision=self.revision)
            if huggingface_hub.constants.HF_HUB_OFFLINE or known is not None:
                return None
            raise unreachable(error) from error
        except errors.EntryNotFoundError:
            return None
        except (errors.HfHubHTTPError, errors.HFValidationError) as error:
            raise unreachable(error) from error
        self.revision = file.parts[-len(path.parts) - 1]
        return file

    def file(self, name: str) -> Path | None:
        return self.fetch(self.path / name)

    def json(self, name: str) -> dict[str, Any] | None:
        file = self.file(name)
        return read_json(file) if file else None

    def load(self, library_class: Any, **options: Any) -> Any:
        if not self.repo:
            return library_class.from_pretrained(str(self.path), **options)
        folder = {"subfolder": str(self.path)} if self.path.parts else {}
        return library_class.from_pretrained(self.repo, revision=self.revision, **folder, **options)

    def load_network(self, library_class: Any, **options: Any) -> Any:
        """The libraries would fill missing weights with random values."""
        network, report = self.load(library_class, output_loading_info=True, **options)
        if missing := sorted(report["missing_keys"]):
            raise Refusal(
                f"lacks {len(missing)} tensors of a {library_class.__name__}, such as '{missing[0]}'",
                "name a model that was saved whole",
            )
        return network.float().eval()

    def load_transformer(self, class_name: str, **options: Any) -> Any:
        import torch
        import transformers

        logging: Any = transformers.logging
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        library_class = getattr(transformers, class_name)
        # A config may name attention kernels on the hub, which are code.
        attention = "sdpa" if library_class._supports_sdpa else "eager"
        options["torch_dtype" if transformers.__version__.startswith("4.") else "dtype"] = torch.float32
        return self.load_network(library_class, attn_implementation=attention, **options)


def unreachable(error: Exception) -> Refusal:
    cause = str(error).strip().splitlines()[0]
    return Refusal(
        f"cannot be fetched from the Hugging Face hub ({cause})",
        "check the name, set HF_TOKEN for a gated model, or name a folder that holds it",
    )


def read_json(file: Path) -> dict[str, Any]:
    try:
        document = json.loads(file.read_bytes())
    except ValueError as error:
        raise Refusal(f"has a {file.name} that is no JSON ({error})", "copy it again") from error
    return document if isinstance(document, dict) else {}
