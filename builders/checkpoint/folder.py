"""Finding a checkpoint's files, in a folder or on the Hugging Face hub."""

import glob
import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import huggingface_hub
from huggingface_hub import errors as hub_errors

from onnxbake.builders.checkpoint.stored import Stored
from onnxbake.errors import BakeError, one_line
from onnxbake.opening.data_file import peek

_SMALL_FILES = ("*.json", "*.model", "*.txt", "*.spm", "*.jinja")
"""The configs and the tokenizer's files."""

_ALWAYS_READ = (
    *("config.json", "tokenizer_config.json", "tokenizer.json", "chat_template.jinja"),
    *("special_tokens_map.json", "added_tokens.json"),
)
"""Those of them that transformers downloads for any tokenizer, and so has in its cache."""

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_LFS_POINTER = b"version https://git-lfs"


class NotCachedError(BakeError):
    """The hub cannot be reached, and its local cache lacks a file."""


@dataclass(frozen=True)
class Checkpoint:
    """A folder of model files. For a hub id, it is the snapshot in the hub's cache.

    A snapshot starts with only the configs and the tokenizer, so code asks to `fetch` any other
    file before it reads it.
    """

    name: str
    """The hub id, or the folder's full path."""

    folder: Path
    revision: str | None
    """The commit, for a checkpoint from the hub."""

    _temporary: ExitStack = field(default_factory=ExitStack, compare=False, repr=False)
    tokenizer_from: "Checkpoint | None" = field(default=None, kw_only=True)
    """Another checkpoint, whose tokenizer the user asked for."""

    @classmethod
    def find(cls, model: str, revision: str | None = None) -> "Checkpoint":
        """The checkpoint in the folder or of the hub id `model`. No weights are downloaded yet."""
        path = Path(model).expanduser()
        if path.is_dir():
            if revision is not None:
                raise BakeError(f"{model} is a folder, which has no revisions: drop --revision")
            return cls(str(path.resolve()), path.resolve(), None)
        if path.exists():
            raise BakeError(f"{model} is a file: give the folder that holds config.json")
        if not HUB_ID.fullmatch(model):
            raise BakeError(f"{model} is no folder and no hub id: check the path")
        try:
            folder = _download(model, revision, _SMALL_FILES, ignored=["*/*"])
        except NotCachedError:  # Offline, the cache may lack files that nobody reads.
            folder = _download(model, revision, _ALWAYS_READ)
        return cls(model, folder, folder.name)

    @property
    def tokenizer_source(self) -> "Checkpoint":
        """The checkpoint that holds the tokenizer's files."""
        return self.tokenizer_from or self

    @property
    def misfit_cure(self) -> str:
        """What to do if the weights do not fit the config."""
        return "use the config and the weights of one checkpoint"

    def adapted(self, stored: Mapping[str, Stored]) -> dict[str, Stored]:
        """The model's tensors, given those in its weight files. Only an adapter changes them."""
        return dict(stored)

    def for_transformers(self) -> "Checkpoint":
        """A checkpoint from whose `folder` transformers loads this model."""
        return self

    def has(self, file: str) -> bool:
        """Whether the file is on disk now. `fetched` also looks on the hub."""
        return (self.folder / file).is_file()

    def files(self) -> list[str]:
        """The files at the top and one folder down, whether they are downloaded or not."""
        if self._files_on_hub is not None:
            return self._files_on_hub
        paths = [*self.folder.glob("*.*"), *self.folder.glob("*/*.*")]
        return [path.relative_to(self.folder).as_posix() for path in paths]

    @cached_property
    def _files_on_hub(self) -> list[str] | None:
        if self.revision is not None:
            with suppress(Exception):  # With no network, `files` lists the cache.
                return list(huggingface_hub.list_repo_files(self.name, revision=self.revision))
        return None

    def onnx_files(self) -> list[str]:
        """The ONNX files of an export. A bundle that was saved in the folder is left out."""
        names = (file for file in self.files() if file.endswith(".onnx"))
        return [file for file in names if not (self.has(file) and peek(self.folder / file))]

    def fetch(self, files: Sequence[str]) -> None:
        """Download those of the files that the hub has. For a local folder, this does nothing."""
        missing = [file for file in files if not self.has(file)]
        if missing and self._files_on_hub is not None:  # The hub's client warns of any other file.
            missing = [file for file in missing if file in self._files_on_hub]
        if missing and self.revision is not None:
            try:
                _download(self.name, self.revision, list(map(glob.escape, missing)))
            except NotCachedError as error:
                raise NotCachedError(
                    f"the hub cannot be reached, and the cache has no {missing[0]} of {self.name}:"
                    " bake it once online, or name a folder with the whole checkpoint"
                ) from error

    def fetched(self, file: str) -> bool:
        """Whether the checkpoint has this file, which is downloaded if need be."""
        self.fetch([file])
        return self.has(file)

    def subfolder(self, name: str) -> "Checkpoint":
        """A folder of this checkpoint that holds a model, or a module with weights of its own."""
        place = f"{self.name}/{name}", self.folder / name, None
        inner = _Subfolder(*place, whole=self, tokenizer_from=self.tokenizer_from)
        inner.fetch([it for it in inner.files() if any(map(PurePath(it).match, _SMALL_FILES))])
        return inner

    def path(self, file: str) -> Path:
        """The path of a file that must be there. An empty file or a Git LFS pointer is refused."""
        if not self.has(file):
            raise BakeError(f"{self.name} has no {file}: copy or download the whole checkpoint")
        path = self.folder / file
        try:
            with path.open("rb") as stream:
                start = stream.read(len(_LFS_POINTER))
        except OSError as error:
            raise BakeError(f"cannot read {path}: {error.strerror}") from error
        if not start:
            raise BakeError(f"{path} is empty: copy or download it again")
        if start == _LFS_POINTER:
            raise BakeError(f"{path} is a Git LFS pointer: run `git lfs pull` in its folder")
        return path

    def json(self, file: str) -> dict[str, Any]:
        path = self.path(file)
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise BakeError(f"{path} is not valid JSON ({error}): restore the file") from error
        if not isinstance(content, dict):
            raise BakeError(f"{path} must hold a JSON object: restore the file")
        return content

    def temporary_folder(self) -> Path:
        """A new folder for files that are made from the checkpoint. `close` removes it."""
        folder = tempfile.TemporaryDirectory(prefix="onnxbake-", ignore_cleanup_errors=True)
        return Path(self._temporary.enter_context(folder))

    def close(self) -> None:
        self._temporary.close()


@dataclass(frozen=True)
class _Subfolder(Checkpoint):
    """Its files are listed and downloaded by the `whole` checkpoint."""

    whole: Checkpoint = field(kw_only=True)

    def files(self) -> list[str]:
        prefix = f"{self.folder.name}/"
        return [it.removeprefix(prefix) for it in self.whole.files() if it.startswith(prefix)]

    def fetch(self, files: Sequence[str]) -> None:
        self.whole.fetch([f"{self.folder.name}/{file}" for file in files])


def _download(
    model: str, revision: str | None, patterns: Sequence[str], ignored: Sequence[str] = ()
) -> Path:
    """Download the files that match, and return the snapshot's folder."""
    try:
        folder = huggingface_hub.snapshot_download(
            model, revision=revision, allow_patterns=list(patterns), ignore_patterns=list(ignored)
        )
    except hub_errors.RevisionNotFoundError as error:
        raise BakeError(f"{model} has no revision {revision}: check --revision") from error
    except hub_errors.GatedRepoError as error:
        cure = "accept its terms on its hub page, then run `hf auth login`"
        raise BakeError(f"{model} is gated: {cure}") from error
    except Exception as error:  # The hub's client has many, and they differ by version.
        is_not_cached = isinstance(error, hub_errors.LocalEntryNotFoundError)
        raise (NotCachedError if is_not_cached else BakeError)(
            f"{model} is no folder, and the Hugging Face hub did not serve it: check the name and"
            f" the network, or run `hf auth login` if it is private ({type(error).__name__}:"
            f" {one_line(error)[:80]})"
        ) from error
    return Path(folder)
