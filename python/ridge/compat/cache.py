"""`triton.runtime.cache`: files that programs keep by key. Kernels are in Ridge's own cache."""

import base64
import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from ridge import _core
from ridge.compat import knobs


def triton_key() -> str:
    """What names this compiler in the keys of other programs' caches."""
    return f"ridge-{_core.__version__}-{_core.get_compiler_id()}"


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def get_cache_key(src: Any, backend: Any, backend_options: Any, env_vars: dict[str, str]) -> str:
    hashes = src.hash(), backend.hash(), backend_options.hash()
    return digest(triton_key(), *hashes, sorted(env_vars.items()))


def get_cache_invalidating_env_vars() -> dict[str, str]:
    keys = (knob.key for knob in knobs.language.knob_descriptors.values())
    return {key: os.environ[key] for key in keys if key in os.environ}


class CacheManager:
    """The base of the classes that `knobs.cache.manager_class` may name."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self.key = key


class FileCacheManager(CacheManager):
    """A folder of files."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        super().__init__(key)
        folders = knobs.cache
        root = folders.dump_dir if dump else folders.override_dir if override else folders.dir
        self.cache_dir = os.path.join(root, key)

    def has_file(self, filename: str) -> bool:
        return Path(self.cache_dir, filename).exists()

    def get_file(self, filename: str) -> str | None:
        return os.path.join(self.cache_dir, filename) if self.has_file(filename) else None

    def put(self, data: Any, filename: str, binary: bool = True) -> str:
        """Other processes see the whole file or none of it."""
        os.makedirs(self.cache_dir, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.cache_dir) as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(data if isinstance(data, bytes) else str(data).encode())
            return str(draft.replace(Path(self.cache_dir, filename)))

    def put_group(self, filename: str, group: dict[str, str]) -> str:
        return self.put(json.dumps(group), f"{filename}.group")

    def get_group(self, filename: str) -> dict[str, str] | None:
        """None unless all the files of the group are there."""
        path = self.get_file(f"{filename}.group")
        group = json.loads(Path(path).read_text()) if path else None
        return group if group is not None and all(map(os.path.exists, group.values())) else None


def _open(key: str, **kind: bool) -> Any:
    name = base64.b32encode(bytes.fromhex(key)).decode().rstrip("=")
    return (knobs.cache.manager_class or FileCacheManager)(name, **kind)


def get_cache_manager(key: str) -> Any:
    return _open(key)


def get_dump_manager(key: str) -> Any:
    return _open(key, dump=True)


def get_override_manager(key: str) -> Any:
    return _open(key, override=True)
