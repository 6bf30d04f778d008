"""Google's MediaPipe models (Apache-2.0), from their makers' packages, pinned by hash. Runs on a bare Python."""

import hashlib
import io
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from ..errors import FleshoutError
from ..storage.drafts import replacing

WHEEL = (
    "https://files.pythonhosted.org/packages/ad/83/56f760fecdc60de84c529d6c05c9dfc7d972617c6632bd254d5e021e5b16/"
    "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl"
)
NPM_PACKAGE = "https://registry.npmjs.org/@mediapipe/pose/-/pose-0.5.1675469404.tgz"
MODELS = {  # each one's package and SHA-256
    "pose_detection": (WHEEL, "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c"),
    "pose_landmark_full": (WHEEL, "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f"),
    "pose_landmark_heavy": (NPM_PACKAGE, "59e42d71bcd44cbdbabc419f0ff76686595fd265419566bd4009ef703ea8e1fe"),
    "face_detection_short_range": (WHEEL, "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8"),
    "face_landmark": (WHEEL, "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814"),
    "iris_landmark": (WHEEL, "d1744d2a09c25f501d39eba4faff47e53ecca8852c5ce19bce8eeac39357521f"),
}
BUNDLED = Path(__file__).parents[1] / "assets" / "video"  # filled in the zips with wheels
WAITING = 60  # seconds


def user_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(cache, "fleshout", "models")


def model_file(name: str, folder: str | None = None) -> Path:
    """In the folder that the user names, or else in the add-on or the user's cache."""
    for path in (Path(place, f"{name}.tflite") for place in ([folder] if folder else (BUNDLED, user_folder()))):
        if _is_sound(path, name):
            return path
    where = f"{folder} has no sound {name}.tflite" if folder else "The models that see people in video are not here yet"
    raise FleshoutError(f"{where}; get them with the command fleshout models, or in the add-on's preferences.")


def fetch_models(folder: Path, progress: Callable[[str, float], None] = lambda stage, done: None) -> None:
    """Those that it lacks."""
    wanted = [name for name in MODELS if not _is_sound(folder / f"{name}.tflite", name)]
    for address in dict.fromkeys(MODELS[name][0] for name in wanted):
        progress(f"Downloading {PurePosixPath(address).name}", 0)
        try:
            with urlopen(address, timeout=WAITING) as answer:
                found = dict(_members(answer.read(), address))
        except (OSError, zipfile.BadZipFile, tarfile.TarError) as error:
            raise FleshoutError(f"{address} cannot be downloaded ({error}); check the connection.") from error
        for name in (name for name in wanted if MODELS[name][0] == address):
            if hashlib.sha256(data := found.get(f"{name}.tflite", b"")).hexdigest() != MODELS[name][1]:
                raise FleshoutError(f"{address} does not hold the {name} that was released; try again later.")
            with replacing(folder / f"{name}.tflite") as draft:
                draft.write_bytes(data)


def _members(package: bytes, address: str) -> Iterator[tuple[str, bytes]]:
    if address.endswith(".whl"):
        with zipfile.ZipFile(io.BytesIO(package)) as wheel:
            yield from ((PurePosixPath(n).name, wheel.read(n)) for n in wheel.namelist() if n.endswith(".tflite"))
    else:
        with tarfile.open(fileobj=io.BytesIO(package)) as tar:
            yield from ((PurePosixPath(m.name).name, file.read()) for m in tar if (file := tar.extractfile(m)))


def _is_sound(path: Path, name: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == MODELS[name][1]
