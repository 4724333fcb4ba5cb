"""Lays out a Secret or a ConfigMap as the kubelet does."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path


def mount(folder: Path, files: Mapping[str, str]) -> None:
    """Call it again to update: one rename of `..data` swaps every file."""
    folder.mkdir(parents=True, exist_ok=True)
    version = Path(tempfile.mkdtemp(prefix="..version", dir=folder))
    for name, content in files.items():
        (version / name).write_text(content)
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").replace(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    for path in list(folder.iterdir()):
        if path.name.startswith("..version") and path != version:
            shutil.rmtree(path)
        elif path.is_symlink() and path.name != "..data" and path.name not in files:
            path.unlink()
